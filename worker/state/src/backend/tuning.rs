//! RocksDB's options. All shards of a process draw on one block cache and one allowance for memtables, so
//! the number of shards does not change the memory used. Neither lends to the other: the holes that small
//! blocks leave in the heap are of no use to a memtable, so the process would keep the peak of both.
//!
//! A shard that writes while the memtables are over their share flushes its own. Writers are not stalled
//! instead, since the memory may be with an idle shard, which flushes only at a barrier that they hold up.

use rocksdb::DBCompressionType::{Lz4, None as Plain};
use rocksdb::{BlockBasedIndexType, BlockBasedOptions, Cache, LogLevel, Options, WriteBufferManager};

const LEAST_MEMTABLE_BYTES: usize = 1 << 20;
const MOST_MEMTABLE_BYTES: usize = 32 << 20;
/// Each compaction of flushed files rewrites the whole level below them, and each of them costs a read a
/// look at its filter.
const FLUSHES_PER_COMPACTION: i32 = 8;
/// With any limit, RocksDB opens a file when it is first read, and not all of them before the first row.
const OPEN_FILES: i32 = 1024;
/// A read fetches a whole block, while the index, and a compaction's system calls, go by their number.
const BLOCK_BYTES: usize = 8 << 10;
const BLOOM_BITS_PER_KEY: f64 = 10.0;

pub struct Tuning {
    cache: Cache,
    memtables: WriteBufferManager,
    /// No table is much larger than a memtable.
    pub memtable_bytes: usize,
}

impl Tuning {
    pub fn new(memory_bytes: usize) -> Self {
        let cache = Cache::new_lru_cache(memory_bytes / 8 * 3);
        // The last eighth is for what is written while a flush is under way.
        let memtables = WriteBufferManager::new_write_buffer_manager(memory_bytes / 2, false);
        let memtable_bytes = (memory_bytes / 4).clamp(LEAST_MEMTABLE_BYTES, MOST_MEMTABLE_BYTES);
        Self { cache, memtables, memtable_bytes }
    }

    pub fn options(&self) -> Result<Options, rocksdb::Error> {
        let mut table = BlockBasedOptions::default();
        table.set_block_cache(&self.cache);
        table.set_block_size(BLOCK_BYTES);
        table.set_bloom_filter(BLOOM_BITS_PER_KEY, false);
        // Indexes and filters grow with the state, so they are paged through the cache like data.
        table.set_cache_index_and_filter_blocks(true);
        table.set_cache_index_and_filter_blocks_with_high_priority(true);
        table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
        table.set_partition_filters(true);
        table.set_pin_top_level_index_and_filter(true);

        // A shard that closes is thrown away, so flushing it would be wasted. Keys are read in order, so
        // each search of a memtable can go on from the one before. The blocks of a file that is gone leave
        // the cache with it, or even a small state would in time fill the whole cache.
        let mut options = Options::default().get_options_from_string(
            "avoid_flush_during_shutdown=true;memtable_batch_lookup_optimization=true;uncache_aggressiveness=1000",
        )?;
        options.set_block_based_table_factory(&table);
        options.set_write_buffer_manager(&self.memtables);
        options.set_write_buffer_size(self.memtable_bytes);
        options.set_allow_concurrent_memtable_write(false);
        // Also the grain of incremental checkpoints and of downloads.
        options.set_target_file_size_base(self.memtable_bytes as u64 / 2);
        options.set_level_zero_file_num_compaction_trigger(FLUSHES_PER_COMPACTION);
        // The upper two levels are small, and soon rewritten.
        options.set_compression_per_level(&[Plain, Plain, Lz4]);
        // Every checkpoint uploads the whole of RocksDB's own manifest.
        options.set_max_manifest_file_size(128 << 10);
        options.set_manifest_preallocation_size(0);
        options.set_skip_stats_update_on_db_open(true);
        options.set_max_open_files(OPEN_FILES);
        options.set_max_file_opening_threads(2);
        options.set_log_level(LogLevel::Error);
        options.set_stats_dump_period_sec(0);
        options.set_stats_persist_period_sec(0);
        Ok(options)
    }
}
