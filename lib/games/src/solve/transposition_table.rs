//! The transposition table of the alpha-beta solvers.

/// What is known of a position's score.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub key: [u64; 2],
    pub lower: i8,
    pub upper: i8,
    /// The move that was best, to be tried first.
    pub best: u8,
    /// Empty squares: the entries that cost the most are kept the longest.
    pub depth: u8,
}

/// A transposition table with whole keys, so that a collision can never give a wrong score.
pub(crate) struct TranspositionTable(Vec<[Entry; 2]>);

/// Small problems get a small table, which is quicker to make and stays in the cache. The largest is 48 MiB.
fn buckets_for(nodes: f64) -> usize {
    ((nodes / 4.0) as usize).clamp(1 << 12, 1 << 20).next_power_of_two()
}

/// The memory of a built-in solver that is given problems of up to this many nodes.
pub fn solver_table_bytes(nodes: f64) -> usize {
    buckets_for(nodes) * size_of::<[Entry; 2]>()
}

impl TranspositionTable {
    const BLANK: Entry = Entry { key: [0; 2], lower: i8::MIN, upper: i8::MAX, best: u8::MAX, depth: 0 };

    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn grow_for(&mut self, nodes: f64) {
        let buckets = buckets_for(nodes);
        if buckets > self.0.len() {
            self.0 = vec![[Self::BLANK; 2]; buckets];
        }
    }

    #[inline]
    fn index(&self, [a, b]: [u64; 2]) -> usize {
        let mixed =
            (a.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32) ^ b).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed >> (64 - self.0.len().trailing_zeros())) as usize
    }

    #[inline]
    pub fn get(&self, key: [u64; 2]) -> Entry {
        self.0[self.index(key)]
            .into_iter()
            .find(|entry| entry.key == key)
            .unwrap_or(Entry { key, ..Self::BLANK })
    }

    /// Records that a search with the window `alpha..beta` gave `score`.
    #[inline]
    pub fn put(&mut self, mut entry: Entry, (alpha, beta): (i32, i32), score: i32) {
        if score > alpha {
            entry.lower = score as i8;
        }
        if score < beta {
            entry.upper = score as i8;
        }
        let index = self.index(entry.key);
        let [costly, recent] = &mut self.0[index];
        if costly.key == entry.key {
            *costly = entry;
        } else if entry.depth >= costly.depth {
            *recent = std::mem::replace(costly, entry);
        } else {
            *recent = entry;
        }
    }
}
