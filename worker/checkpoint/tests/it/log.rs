//! Reading, appending and fencing.

use object_store::ObjectStoreExt;
use weir_checkpoint::{Appended, Error, Folder, Head};
use weir_proto::manifest::{
    Checkpoint, Entry, OperatorState, Owner, Shard, SinkOutput, SourceState, Split, StateFile,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::faulty::{Fault, Faulty};
use crate::{confirmed, take_over, with_checkpoint};

const FIRST: &str = "log/00000000000000000001";
const SECOND: &str = "log/00000000000000000002";
/// Never to be rewritten: every release has to read these bytes.
const VERSION_1: &[u8] = include_bytes!("version-1.entry");

async fn read_with_second_entry(bytes: Vec<u8>) -> Result<Option<Head>, Error> {
    let store = Faulty::default();
    take_over(&store.folder(), "a").await;
    store.put(&SECOND.into(), bytes.into()).await.unwrap();
    store.folder().read_head().await
}

fn every_field() -> Entry {
    let file = StateFile {
        name: "000009.sst".into(),
        object: "state/2-7-ab".into(),
        offset: 3,
        length: 40,
        checksum: 5,
    };
    let split = Split { id: "a.json".into(), position: "17".into(), weight: 99, watermark: Some(-4) };
    let state = OperatorState {
        operator: 0xfeed,
        name: "GroupAggregate".into(),
        schema: Some("v1".into()),
        watermark: i64::MIN,
        shards: vec![Shard { first_key_group: 64, end_key_group: 128, files: vec![file] }],
        source: Some(SourceState {
            enumerator: Some("seen".into()),
            splits: vec![split],
            highest_watermark: 8,
        }),
        lists: Vec::new(),
    };
    Entry {
        job_id: "c0ffee".into(),
        owner: Some(Owner { cluster: "east".into(), process: "pod".into(), epoch: 2, stopped: true }),
        checkpoints: vec![Checkpoint {
            revision: String::new(),
            parallelism: 0,
            counts: None,
            id: 7,
            completed_unix_ms: 1_700_000_000_000,
            max_parallelism: 128,
            finished: true,
            operators: vec![state],
            uploaded_bytes: 40,
        }],
        uncommitted: vec![SinkOutput { operator: 0xbeef, prepared: vec!["part-1".into()] }],
        ..Entry::default()
    }
}

#[tokio::test]
async fn format_version_1_reads_as_it_was_written() {
    let head = read_with_second_entry(VERSION_1.to_vec()).await.unwrap();
    assert_eq!(head, Some(Head { number: 2, entry: every_field() }));
}

#[tokio::test]
async fn any_flipped_or_cut_byte_of_the_newest_entry_is_an_error_and_no_step_back() {
    for at in 0..VERSION_1.len() {
        let mut flipped = VERSION_1.to_vec();
        flipped[at] ^= 1;
        for bytes in [flipped, VERSION_1[..at].to_vec()] {
            let reply = read_with_second_entry(bytes).await;
            assert!(matches!(&reply, Err(Error::Damaged(text)) if text.contains(SECOND)), "{at}: {reply:?}");
        }
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_by_its_version() {
    let mut bytes = b"WEIRLOG\n\x02\0\0\0anything".to_vec();
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    let reply = read_with_second_entry(bytes).await;
    assert!(matches!(&reply, Err(Error::Invalid(text)) if text.contains("format version 2")), "{reply:?}");
}

#[tokio::test]
async fn an_unreadable_store_is_never_an_empty_one() {
    let store = Faulty::default();
    assert_eq!(store.folder().read_head().await, Ok(None));
    take_over(&store.folder(), "a").await;
    for fault in [Fault::List, Fault::Get] {
        store.inject(&[fault]);
        assert!(matches!(store.folder().read_head().await, Err(Error::Unavailable(_))));
    }
}

#[tokio::test]
async fn state_without_a_log_is_damage() {
    let store = Faulty::default();
    store.folder().upload(1, 1, &[]).await.unwrap();
    assert!(matches!(store.folder().read_head().await, Err(Error::Damaged(_))));
}

#[tokio::test]
async fn a_file_in_place_of_the_folder_is_refused_for_good() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let folder = Folder::open(file.path().to_str().unwrap()).unwrap();
    let reply = async {
        folder.read_head().await?;
        folder.append(&Head::empty("c0ffee").fence("", "a")?).await
    };
    let reply = reply.await;
    assert!(matches!(reply, Err(Error::Invalid(_))), "{reply:?}");
}

#[tokio::test]
async fn an_append_that_was_stored_counts_whatever_the_store_replied() {
    for fault in [Fault::ReplyLost, Fault::RetryCollides] {
        let store = Faulty::default();
        store.inject(&[fault]);
        take_over(&store.folder(), "a").await;
        assert_eq!(store.paths("log").await, [FIRST]);
    }
}

#[tokio::test]
async fn an_append_that_is_not_settled_is_an_error_and_may_be_repeated() {
    for faults in [&[Fault::PutLost][..], &[Fault::ReplyLost, Fault::Get], &[Fault::List]] {
        let (store, fence) = (Faulty::default(), Head::empty("c0ffee").fence("east", "a").unwrap());
        store.inject(faults);
        assert!(matches!(store.folder().append(&fence).await, Err(Error::Unavailable(_))), "{faults:?}");
        let fence = confirmed(&store.folder(), fence).await;
        assert_eq!(store.folder().read_head().await, Ok(Some(fence)));
    }
}

#[tokio::test]
async fn a_fence_keeps_checkpoints_and_output_and_stops_the_predecessor() {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::open(dir.path().join("new").to_str().unwrap()).unwrap();
    let old = confirmed(&folder, Head { number: 1, entry: every_field() }).await;
    let new = take_over(&folder, "b").await;
    assert_eq!(Entry { owner: old.entry.owner.clone(), ..new.entry.clone() }, old.entry);
    assert!(new.epoch() == 3 && new.is_owned_by("east", "b") && !new.is_stopped());
    assert_eq!(folder.append(&with_checkpoint(&old, 8, Vec::new())).await, Ok(Appended::Superseded));
    assert_eq!(folder.read_head().await, Ok(Some(new)));
}

#[tokio::test]
async fn a_predecessor_is_stopped_also_after_clean_up_has_freed_its_number() {
    let store = Faulty::default();
    let folder = store.folder();
    let old = take_over(&folder, "a").await;
    let mut new = take_over(&folder, "b").await;
    for id in 1..=5 {
        new = confirmed(&folder, with_checkpoint(&new, id, Vec::new())).await;
    }
    folder.clean_up(&new).await.unwrap();
    assert!(!store.paths("log").await.contains(&SECOND.to_owned()));
    assert_eq!(folder.append(&with_checkpoint(&old, 1, Vec::new())).await, Ok(Appended::Superseded));
    assert_eq!(folder.read_head().await, Ok(Some(new)));
}

#[test]
fn a_folder_of_another_cluster_is_refused() {
    let head = Head { number: 1, entry: every_field() };
    for cluster in ["west", ""] {
        let reply = head.fence(cluster, "pod");
        assert!(matches!(&reply, Err(Error::Invalid(text)) if text.contains("in cluster east")), "{reply:?}");
    }
}
