//! The learning library at its edges. The process tests compare its models with scikit-learn's.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir::source::Items;
use weir::testing::Harness;
use weir::{Job, Result, Settings};
use weir_ml::{
    Centres, Estimator, Fixed, KMeans, Linear, LinearRegression, Logistic, LogisticRegression, MinMaxScaler,
    OnlineLogisticRegression, Sample, Scaling, StandardScaler, Transformer,
};

use crate::{disturb, in_batch, message};

fn fit<E: Estimator>(seed: u64, estimator: E, samples: &[Sample]) -> Result<E::Model> {
    let mut models = in_batch(seed, samples, |samples| estimator.fit(samples).stream().clone())?;
    assert_eq!(models.len(), 1);
    Ok(models.remove(0))
}

/// The label is 1 more often where the first feature is above the second.
fn noisy(count: usize) -> Vec<Sample> {
    let mut random = StdRng::seed_from_u64(1);
    let sample = |_| {
        let [a, b, noise] = [(); 3].map(|()| random.random_range(-1.0..1.0));
        Sample::labelled([a, b], f64::from(a - b > noise))
    };
    (0..count).map(sample).collect()
}

fn assert_close(found: &[f64], expected: &[f64]) {
    let is_close =
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
    assert!(is_close, "{found:?} is not {expected:?}");
}

#[test]
fn features_that_are_constant_dependent_or_far_from_zero_do_no_harm() -> Result<()> {
    let sample = |(a, b): (f64, f64)| Sample::labelled([0.1, 1e9 + a, b, a + b], 2.0 * a - 3.0 * b);
    let samples = Vec::from_iter((0..200).map(|it| (f64::from(it % 2), f64::from(it % 7))).map(sample));
    let Scaling { offsets, scales } = fit(2, StandardScaler, &samples)?;
    assert_close(&[&offsets[..2], &scales[..2]].concat(), &[0.1, 1e9 + 0.5, 1.0, 0.5]);
    assert_eq!(fit(2, MinMaxScaler, &samples)?.transform(&samples[13].features)?, [0.0, 1.0, 1.0, 1.0]);
    assert_close(&fit(2, LinearRegression::default(), &samples)?.weights, &[0.0, 2.0, -3.0, 0.0]);
    Ok(())
}

#[test]
fn a_regression_ends_where_its_penalised_loss_is_flat() -> Result<()> {
    fn slopes(samples: &[Sample], model: &impl Transformer<Out = f64>, weights: &[f64], l2: f64) -> [f64; 3] {
        let error = |it: &Sample| model.transform(&it.features).unwrap() - it.label.unwrap();
        let along =
            |at: usize| samples.iter().map(|it| error(it) * it.features.get(at).unwrap_or(&1.0)).sum::<f64>();
        [0, 1, 2].map(|at| along(at) + l2 * weights.get(at).unwrap_or(&0.0))
    }
    let ridge = fit(1, LinearRegression { l2: 5.0 }, &noisy(200))?;
    assert_close(&slopes(&noisy(200), &ridge, &ridge.weights, 5.0), &[0.0; 3]);
    let separable = [([0.0, 0.0], 0.0), ([1.0, 0.0], 1.0), ([100.0, 3.0], 1.0), ([-2.0, 500.0], 0.0)];
    let separable = separable.map(|(features, label)| Sample::labelled(features, label));
    for (samples, l2) in [(&noisy(200)[..], 0.0), (&noisy(200), 3.0), (&separable, 0.0), (&separable, 1e-3)] {
        let model = fit(2, LogisticRegression { l2, tolerance: 1e-12, most_rounds: 100 }, samples)?;
        assert_close(&slopes(samples, &model, &model.0.weights, l2), &[0.0; 3]);
    }
    Ok(())
}

#[test]
fn k_means_starts_alike_at_any_parallelism_and_keeps_a_centre_without_samples() -> Result<()> {
    let centres = |seed| fit(seed, KMeans::new(5, 7).most_rounds(1), &noisy(200)).map(|it| it.0.concat());
    assert_close(&centres(0)?, &centres(2)?);
    let samples = [0.0, 1.0, 4.0, 10.0].map(|it| Sample::new([it]));
    let given = KMeans::starting_at(Centres(vec![vec![99.0], vec![0.0], vec![1.0]]));
    assert_close(&fit(1, given, &samples)?.0.concat(), &[99.0, 0.5, 7.0]);
    Ok(())
}

#[test]
fn a_feature_that_varies_only_by_rounding_is_constant() -> Result<()> {
    let noise = [0.3, 0.1 + 0.2];
    let samples = [1.0, 2.1, 3.0, 4.1].into_iter().enumerate();
    let samples = Vec::from_iter(samples.map(|(at, it)| Sample::labelled([at as f64, noise[at % 2]], it)));
    assert_eq!(fit(1, StandardScaler, &samples)?.scales[1], 1.0);
    assert_close(&fit(1, LinearRegression::default(), &samples)?.weights, &[1.02, 0.0]);
    Ok(())
}

#[test]
fn a_pipeline_applies_each_of_its_models_in_the_job_that_fits_it() -> Result<()> {
    let samples = [1.0, 2.0, 4.0].map(|it| Sample::labelled([it], 10.0 * it));
    let halve = Fixed(Scaling { offsets: vec![0.0], scales: vec![2.0] });
    let predictions = in_batch(2, &samples, |samples| {
        let pipeline = halve.then(StandardScaler).then(LinearRegression::default());
        pipeline
            .fit(samples)
            .apply(samples, |it| vec![it.features[0] + 1.0])
            .map(|(_, prediction)| prediction)
    })?;
    assert_close(&predictions, &[20.0, 30.0, 50.0]);
    Ok(())
}

#[test]
fn bad_samples_and_settings_fail_the_job_with_a_remedy() {
    let good = Sample::labelled([1.0], 1.0);
    let cases = [
        (vec![], "there are no samples"),
        (vec![good.clone(), Sample::labelled([f64::NAN], 0.0)], "feature 0 of a row is NaN"),
        (vec![good.clone(), Sample::labelled([1.0, 2.0], 0.0)], "features where"),
        (vec![Sample::labelled([], 0.0)], "has 0 features"),
        (vec![good.clone(), Sample::labelled([1e200], 0.0)], "too large"),
    ];
    for (samples, remedy) in cases {
        let failures = [
            message(fit(0, StandardScaler, &samples)),
            message(fit(0, KMeans::new(1, 0), &samples)),
            message(fit(0, LinearRegression::default(), &samples)),
            message(fit(0, LogisticRegression::default(), &samples)),
        ];
        assert!(failures.iter().all(|failure| failure.contains(remedy)), "{failures:#?}");
    }
    let logistic = |other| message(fit(0, LogisticRegression::default(), &[good.clone(), other]));
    assert!(logistic(Sample::labelled([2.0], -1.0)).contains("takes only 0 and 1"));
    assert!(logistic(Sample::labelled([2.0], 1.0)).contains("the same label"));
    assert!(logistic(Sample::new([2.0])).contains("has no label"));
    assert!(message(fit(0, LinearRegression { l2: -1.0 }, &noisy(3))).contains("`l2` is -1"));
    assert!(message(fit(0, KMeans::new(2, 0), &[good.clone(), good])).contains("only 1 distinct points"));
    assert!(message(fit(0, KMeans::new(0, 0), &noisy(3))).contains("from 1 to 50000 centres"));
}

#[test]
fn online_learning_takes_each_sample_once_across_restores() -> Result<()> {
    let run = |is_disturbed: bool| {
        let (mut test, mut random) = (Harness::new(), StdRng::seed_from_u64(0));
        let ((input, samples), (questions, asked)) = (test.untimed_input(), test.untimed_input::<Vec<f64>>());
        let learner = OnlineLogisticRegression { rate: 0.5, publish_every: 40, ..Default::default() };
        let learning = learner.learn("model", &samples);
        let (models, answers) =
            (test.output(learning.stream()), test.output(&learning.apply(&asked, Vec::clone)));
        test.push(questions, vec![1.0, -1.0])?;
        for sample in noisy(100) {
            test.push(input, sample)?;
            if is_disturbed {
                disturb(&mut test, &mut random);
            }
        }
        test.push(questions, vec![1.0, -1.0])?;
        test.finish().map(|()| (models.take(), answers.take()))
    };
    let (models, answers) = run(true)?;
    assert_eq!((models.len(), answers[0].1), (3, None));
    assert!(answers[1].1 == Some(models[1].transform(&[1.0, -1.0])?) && answers[1].1 > Some(0.9));
    assert_eq!((models, answers), run(false)?);
    Ok(())
}

#[test]
fn a_saved_model_loads_to_the_last_bit_and_only_as_what_it_is() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = format!("{}/new folder/a model.json", folder.path().display());
    assert!(message(Linear::load(&path)).contains("cannot read"));
    let model =
        Linear { weights: noisy(500).iter().map(|it| it.features[0].powi(9)).collect(), intercept: 1e-7 };
    let job = Job::new(Settings { batch: true, ..Settings::default() });
    Fixed(model.clone()).fit(&job.source(Items::new([]))).save(&path)?;
    job.run()?;
    assert_eq!(Linear::load(&path)?, model);
    assert!(message(Logistic::load(&path)).contains("it holds `linear`, and not `logistic`"));

    let text = std::fs::read_to_string(&path)?;
    let edits = [
        ("\"version\":1", "\"version\":2", "has version 2"),
        ("weights", "heights", "damaged"),
        ("{", "", "no saved model"),
    ];
    for (old, new, cause) in edits {
        std::fs::write(&path, text.replace(old, new))?;
        assert!(message(Linear::load(&path)).contains(cause));
    }
    assert!(!message(Linear::load("s3://key:hunter2@bucket/model")).contains("hunter2"));
    Ok(())
}
