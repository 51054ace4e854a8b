use expect_test::expect;
use weir_proto::control::{Autoscaling, CheckpointSummary};
use weir_proto::launch::{Restore, RestoreFrom};

use super::*;
use crate::fixtures::{World, revision};
use crate::model::Life;

fn with_room(n1: usize, n2: usize) -> World {
    let mut world = World::new();
    (world.node("n1").room, world.node("n2").room) = (n1, n2);
    world.started()
}

pub fn claiming(id: &str) -> Revision {
    let mut revision = revision(id);
    revision.spec.task_manager.volume_claim_template = Some(Default::default());
    revision
}

fn with_claims() -> World {
    let mut world = World::new();
    world.seen.wanted = Ok(claiming("a"));
    world.started()
}

fn is_current(id: &str) -> impl Fn(&World) -> bool {
    move |world| world.seen.memory.current.as_ref().is_some_and(|current| current.0 == id)
}

#[test]
fn a_new_job_gets_all_its_pods_before_its_job_manager_answers() {
    let mut world = World::new();
    expect!["certificate, store a, create jm1, route a, create tm2, create tm3"].assert_eq(&world.run(1));
    assert_eq!(world.run(30), "promote jm1");
    assert!(plan(&world.seen, &world.reports(), world.now).actions.is_empty());
}

#[test]
fn a_rescale_steers_the_job_manager_and_only_released_task_managers_go() {
    let mut world = World::running();
    world.edit(|job| job.size.parallelism = Some(7));
    assert_eq!(world.run(10), "steer jm1 7 [], create tm4, create tm5");
    world.edit(|job| job.size.parallelism = Some(3));
    assert_eq!(world.run(1), "steer jm1 3 []");
    assert!(world.run(10).starts_with("delete tm5, delete tm4, steer"));
    assert_eq!(world.downtime, 0);
}

#[test]
fn autoscaling_and_a_request_for_a_checkpoint_are_passed_on() {
    let mut world = World::running();
    let range = Autoscaling { min: 1, max: 8, target_utilization: 0.7 };
    world.edit(|job| job.size.autoscaling = Some(range));
    world.seen.checkpoint_request = "now".into();
    world.run(1);
    let told = world.job_manager("jm1").status.directions.clone().unwrap();
    assert_eq!((told.autoscaling, &*told.checkpoint_request), (Some(range), "now"));
}

#[test]
fn pods_that_found_no_room_go_when_they_are_no_longer_wanted() {
    let mut world = with_room(3, 0);
    world.edit(|job| job.size.parallelism = Some(8));
    world.run(100);
    world.edit(|job| job.size.parallelism = Some(4));
    assert_eq!(world.run(5), "steer jm1 4 [], delete tm5, delete tm4");
}

#[test]
fn an_upgrade_makes_before_it_breaks() {
    let mut world = World::running();
    world.want("b");
    world.edit(|job| job.size.parallelism = Some(2));
    expect!["store b, create jm4, route b, create tm5, stop jm1, promote jm4, delete jm1, delete tm2, delete tm3, promote jm4, unroute a, forget a"].assert_eq(&world.run(30));
    assert_eq!(world.summary(), "Running Ready Running b");
}

#[test]
fn an_edit_that_cannot_run_leaves_the_old_revision_running() {
    let flaws = [
        ("invalid", "InvalidJob"),
        ("unpullable", "ImageUnavailable"),
        ("refused", "PodRefused"),
        ("misplaced", "Unschedulable"),
    ];
    for (flaw, reason) in flaws {
        let mut world = World::running();
        world.want(flaw);
        world.run(900);
        assert_eq!(world.summary(), format!("Running Stalled {reason} a"));
        world.edit(|job| job.size.parallelism = Some(6));
        world.run(100);
        assert_eq!(world.seen.job.status.parallelism, 6, "{flaw}");
        world.want("a");
        world.run(10);
        assert_eq!((&*world.summary(), world.downtime), ("Running Ready Running a", 0));
        assert_eq!((world.seen.pods.len(), world.seen.revisions.len(), world.seen.routes.len()), (4, 1, 1));
    }
}

#[test]
fn a_checked_upgrade_without_room_breaks_first_at_the_deadline() {
    let mut under_quota = World::running();
    under_quota.quota = 4;
    for mut world in [with_room(4, 0), under_quota] {
        world.want("b");
        assert!(!world.run(55).contains("stop"));
        assert!(world.summary().starts_with("Upgrading Reconciling"));
        assert!(world.run(30).starts_with("stop jm1"));
        assert_eq!(world.summary(), "Running Ready Running b");
    }
}

#[test]
fn an_edit_that_has_no_room_to_be_checked_stops_nothing() {
    let mut world = with_room(3, 0);
    world.want("b");
    world.run(900);
    assert_eq!((&*world.summary(), world.downtime), ("Running Stalled Unschedulable a", 0));
}

#[test]
fn a_failure_before_the_first_checkpoint_rolls_back_once_until_the_spec_changes() {
    for flaw in ["crashing", "huge"] {
        let mut world = World::running();
        world.want(flaw);
        world.run(200);
        assert_eq!(world.summary(), "Running Stalled RolledBack a");
        assert_eq!(world.run(900), "");
        world.edit(|job| job.size.parallelism = Some(2));
        assert!(world.run(5).contains("create jm"));
        world.want("b");
        world.run(200);
        assert_eq!(world.summary(), "Running Ready Running b");
    }
}

#[test]
fn a_failure_after_the_first_checkpoint_does_not_roll_back() {
    let mut world = World::running();
    world.want("b");
    world.run(30);
    world.job_manager("jm4").status.phase = Phase::Failed.into();
    world.run(200);
    assert_eq!(world.summary(), "Failed Stalled Failed b");
}

#[test]
fn a_checkpoint_that_overtakes_a_rollback_calls_it_off() {
    let mut world = World::running();
    world.want("crashing");
    world.run_until(|world| world.seen.memory.rolled_back.is_some());
    world.checkpoint = Some(CheckpointSummary { revision: "crashing".into(), ..Default::default() });
    assert!(!world.run(100).contains("promote jm7"));
    assert!(is_current("crashing")(&world) && world.seen.memory.fallback().is_none());
}

#[test]
fn a_further_edit_or_a_revert_before_the_stop_costs_the_old_revision_nothing() {
    let mut world = World::running();
    world.want("b");
    world.run(3);
    world.want("c");
    world.run(3);
    world.want("a");
    assert!(!world.run(30).contains("jm1"));
    assert_eq!((&*world.placement(), world.downtime), ("jm1@n1 tm2@n1 tm3@n1", 0));
}

#[test]
fn a_revert_during_the_stop_keeps_the_old_task_managers() {
    let mut world = World::running();
    world.want("b");
    world.run_until(is_current("b"));
    world.want("a");
    world.run(60);
    assert_eq!(world.summary(), "Running Ready Running a");
    assert!(world.placement().starts_with("tm2@n1 tm3@n1 jm"), "{}", world.placement());
}

#[test]
fn an_edit_mends_a_job_that_never_ran_or_keeps_failing() {
    for flaw in crate::fixtures::FLAWED {
        let mut world = World::new();
        world.want(flaw);
        world.run(100);
        world.want("b");
        world.run(20);
        assert_eq!(world.summary(), "Running Ready Running b", "{flaw}");
    }
    let mut world = with_room(3, 0);
    world.job_manager("jm1").status.phase = Phase::Failed.into();
    world.run(5);
    world.want("b");
    world.run(20);
    assert_eq!(world.summary(), "Running Ready Running b");
}

#[test]
fn an_edit_that_makes_no_new_revision_also_retries_a_failed_job() {
    let mut world = World::new();
    world.edit(|job| job.size.parallelism = Some(101));
    world.run(20);
    assert_eq!(world.summary(), "Failed Stalled InvalidJob -");
    world.edit(|job| job.size.parallelism = Some(4));
    world.run(20);
    assert_eq!(world.summary(), "Running Ready Running a");
}

#[test]
fn a_restore_is_left_out_of_later_job_managers_and_revisions() {
    let restoring = |id, token: &str| Revision {
        restore: Some(Restore { token: token.into(), from: RestoreFrom::Fresh }),
        ..revision(id)
    };
    let mut world = World::running();
    world.seen.wanted = Ok(restoring("b", "once"));
    assert!(world.run(30).contains("jm4+restore"));
    world.delete("jm4");
    assert!(!world.run(30).contains("+restore"));
    world.seen.wanted = Ok(restoring("c", "once"));
    assert!(!world.run(30).contains("+restore"));
    world.seen.wanted = Ok(restoring("d", "again"));
    assert!(world.run(30).contains("+restore"));
}

#[test]
fn the_state_moves_to_another_folder_only_once_the_job_has_stopped() {
    let moving = || {
        let from = RestoreFrom::Url(revision("a").checkpoint_folder + "/");
        let restore = Some(Restore { token: "move".into(), from });
        Ok(Revision { checkpoint_folder: "s3://other/shop/revenue".into(), restore, ..revision("b") })
    };
    let mut world = World::running();
    world.seen.wanted = moving();
    assert_eq!(world.run(900), "store b");
    assert_eq!((&*world.summary(), world.downtime), ("Running Stalled RestoreRefused a", 0));
    world.edit(|job| job.suspend = true);
    world.run(10);
    assert_eq!(world.summary(), "Suspended Ready Suspended a");
    world.edit(|job| job.suspend = false);
    assert!(world.run(30).starts_with("create jm4+restore"));
    assert_eq!(world.summary(), "Running Ready Running b");

    let mut world = World::running();
    world.job_manager("jm1").input_ended = true;
    world.run(5);
    world.seen.wanted = moving();
    assert!(world.run(30).contains("promote jm4"));
}

#[test]
fn a_drain_that_loses_its_replacements_takes_the_drained_pods_back() {
    let mut world = World::running();
    world.node("n1").cordoned = true;
    world.run_until(|world| world.reports().values().any(|it| it.task_managers.iter().any(|it| it.draining)));
    world.node("n2").room = 1;
    world.delete("tm5");
    world.delete("tm6");
    world.run(60);
    assert_eq!((&*world.summary(), world.seen.job.status.parallelism), ("Running Ready Running a", 4));
}

#[test]
fn an_edit_made_while_suspended_runs_without_the_old_revision_running_first() {
    let mut world = World::running();
    world.edit(|job| job.suspend = true);
    assert_eq!(world.run(10), "stop jm1, delete jm1, delete tm2, delete tm3, unroute a");
    assert_eq!((&*world.summary(), world.seen.budget), ("Suspended Ready Suspended a", None));
    world.want("b");
    assert_eq!(world.run(10), "");
    world.edit(|job| job.suspend = false);
    assert_eq!(world.run(20), "store b, create jm4, route b, create tm5, create tm6, promote jm4, forget a");
}

#[test]
fn a_job_manager_that_is_frozen_or_does_not_stop_is_given_up() {
    let mut world = World::running();
    world.frozen.insert("jm1".into());
    world.edit(|job| job.suspend = true);
    assert_eq!(world.run(10), "abandon jm1, delete tm2, delete tm3, unroute a");

    let mut world = World::running();
    world.edit(|job| job.suspend = true);
    for _ in 0..job_managers::STOP_DEADLINE.as_secs() {
        world.job_manager("jm1").status.phase = Phase::Running.into();
        assert_eq!(world.run(1), "stop jm1");
    }
    assert!(world.run(1).starts_with("abandon jm1"));
}

#[test]
fn resuming_during_a_stop_starts_a_new_job_manager() {
    let mut world = World::running();
    world.edit(|job| job.suspend = true);
    world.run(1);
    world.edit(|job| job.suspend = false);
    assert_eq!(world.run(20), "create jm4, redirect jm4, delete jm1, promote jm4");
}

#[test]
fn a_finished_job_holds_no_task_managers_and_gets_no_new_pods() {
    let mut world = World::running();
    world.job_manager("jm1").input_ended = true;
    assert_eq!(world.run(5), "delete tm2, delete tm3");
    world.delete("jm1");
    assert_eq!(world.run(100), "");
    assert_eq!(world.summary(), "Finished Ready Finished a");
}

#[test]
fn a_finished_batch_job_holds_no_pod() {
    let mut world = World::running();
    world.job_manager("jm1").status.batch = true;
    world.job_manager("jm1").input_ended = true;
    assert_eq!(world.run(100), "delete tm2, delete tm3, delete jm1");
    assert_eq!(world.summary(), "Finished Ready Finished a");
}

#[test]
fn a_batch_jobs_checkpoint_reaches_the_status_however_fast_its_job_manager_goes() {
    for steps in 0..6 {
        let mut world = World::running();
        world.job_manager("jm1").status.batch = true;
        world.job_manager("jm1").input_ended = true;
        world.steps_left = Some(steps);
        world.run(2);
        world.seen.pods.retain(|pod| !pod.is_leaving());
        world.steps_left = None;
        world.run(100);
        let shown = world.seen.job.status.last_checkpoint.as_ref().map(|it| it.id);
        assert_eq!(shown, world.checkpoint.as_ref().map(|it| it.id), "after {steps} steps");
        assert_eq!(world.placement(), "");
    }
}

#[test]
fn a_cordon_moves_every_pod_and_the_job_manager_by_a_successor() {
    let mut world = World::running();
    world.node("n1").cordoned = true;
    expect!["create jm4, create tm5, create tm6, redirect jm4, steer jm1 4 [tm2 tm3], stop jm1, promote jm4, delete jm1, promote jm4, steer jm4 4 [tm2 tm3], delete tm2, delete tm3, steer jm4 4 []"].assert_eq(&world.run(30));
    assert_eq!(world.placement(), "jm4@n2 tm5@n2 tm6@n2");
}

#[test]
fn a_cordon_with_no_room_elsewhere_takes_nothing_from_the_job() {
    let mut world = with_room(3, 0);
    world.node("n1").cordoned = true;
    assert_eq!(world.run(900), "create jm4, create tm5, create tm6");
    assert_eq!((&*world.summary(), world.downtime), ("Running Ready Running a", 0));
    world.node("n1").cordoned = false;
    world.run(5);
    assert_eq!(world.placement(), "jm1@n1 tm2@n1 tm3@n1");
}

#[test]
fn a_deleted_pod_is_replaced_at_once_and_works_until_then() {
    let mut world = World::running();
    world.delete("tm2");
    assert_eq!(world.run(10), "steer jm1 4 [tm2], create tm4, steer jm1 4 []");
    assert_eq!(world.downtime, 0);
    world.delete("jm1");
    assert_eq!(world.run(10), "create jm5, redirect jm5, stop jm1, promote jm5");
    assert_eq!(world.placement(), "tm3@n1 tm4@n1 jm5@n1");
}

#[test]
fn evictions_take_turns_and_end_also_without_room() {
    for room in [20, 0] {
        let mut world = with_room(3, room);
        (world.sees_nodes, world.node("n1").cordoned) = (false, true);
        let mut waiting = vec!["tm2", "jm1", "tm3"];
        for _ in 0..100 {
            waiting.retain(|pod| !world.evict(pod));
            assert!(world.seen.pods.iter().filter(|pod| pod.is_leaving()).count() <= 1);
            world.run(1);
        }
        assert!(!world.placement().contains("n1"), "{}", world.placement());
    }
}

#[test]
fn a_lost_nodes_pods_are_replaced_elsewhere_before_kubernetes_notices() {
    for sees_nodes in [true, false] {
        let mut world = World::running();
        (world.sees_nodes, world.node("n1").lost) = (sees_nodes, Some(world.now));
        world.run(25);
        assert_eq!(
            (&*world.placement(), &*world.summary()),
            ("jm4@n2 tm5@n2 tm6@n2", "Running Ready Running a")
        );
    }
}

#[test]
fn a_pod_that_is_scheduled_onto_a_lost_node_is_replaced() {
    let mut world = World::new();
    (world.sees_nodes, world.node("n1").lost) = (false, Some(world.now));
    world.run(30);
    assert_eq!(world.summary(), "Running Ready Running a");
}

#[test]
fn an_operator_that_is_cut_off_harms_no_job() {
    let mut world = World::running();
    world.reaches_pods = false;
    world.run(600);
    world.reaches_pods = true;
    world.run(10);
    assert_eq!((&*world.placement(), world.downtime), ("jm1@n1 tm2@n1 tm3@n1", 0));
}

#[test]
fn a_pod_that_ends_at_once_is_replaced_after_a_pause() {
    let mut world = World::new();
    world.run(3);
    world.pod("tm2").life = Life::Ended;
    assert!(!world.run(5).contains("tm"));
    assert!(world.run(5).contains("delete tm2, create tm4"));
}

#[test]
fn a_claim_outlives_its_pod_and_a_suspension() {
    let mut world = with_claims();
    world.pod("tm4").life = Life::Ended;
    assert_eq!(world.run(10), "delete tm4, create tm6+c3");
    world.edit(|job| job.suspend = true);
    world.run(10);
    world.edit(|job| job.suspend = false);
    assert_eq!(world.run(10), "create jm7, route a, create tm8+c3, create tm9+c2, promote jm7");
}

#[test]
fn a_pod_that_is_handing_over_keeps_its_claim_which_is_then_surplus() {
    let mut world = with_claims();
    world.delete("tm4");
    expect!["steer jm1 4 [tm4], claim c6, create tm7+c6, steer jm1 4 [], drop c3"].assert_eq(&world.run(10));
}

#[test]
fn a_claim_on_a_lost_or_cordoned_node_is_not_waited_for() {
    let mut world = with_claims();
    world.node("n1").lost = Some(world.now);
    assert!(world.run(30).contains("drop c3, abandon tm4"));
    assert_eq!((&*world.summary(), world.seen.claims.len()), ("Running Ready Running a", 2));

    let mut world = with_claims();
    world.edit(|job| job.suspend = true);
    world.run(10);
    world.node("n1").cordoned = true;
    world.edit(|job| job.suspend = false);
    world.run(80);
    assert_eq!((&*world.summary(), world.seen.claims.len()), ("Running Ready Running a", 2));
}

#[test]
fn an_unusable_spec_leaves_the_running_revision_in_care() {
    let mut world = World::running();
    world.seen.wanted = Err(Problem::stalling("MissingReference", ""));
    world.seen.pods.pop();
    assert_eq!(world.run(5), "create tm4");
}

#[test]
fn a_deleted_service_secret_or_memory_is_made_again() {
    let mut world = World::running();
    world.seen.routes.clear();
    assert!(world.run(40).starts_with("delete tm2, delete tm3, route a"));
    world.want("invalid");
    world.run(10);
    world.seen.memory = Memory::default();
    assert_eq!((&*world.run(10), &*world.summary()), ("", "Running Stalled InvalidJob a"));
    world.want("a");
    (world.seen.tls, world.reaches_pods) = (None, false);
    assert!(world.run(1).starts_with("certificate, delete jm1"));
}
