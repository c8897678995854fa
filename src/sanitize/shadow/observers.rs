//! Observation order (PTX ISA, section 8.9.2): a strong write comes before all that follows a read which has observed it.

use super::{Epoch, RaceContext, Tag};
use crate::sanitize::order::Gap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

const WORD: usize = 8;

#[derive(Default)]
pub struct Observers {
    /// The strong reads of each word, from the oldest on, with their bytes.
    by_word: FxHashMap<usize, Vec<(Epoch, Range<usize>)>>,
    /// The bytes, workgroups, threads and instructions of the reads since the last strong write.
    since_write: FxHashSet<(Range<usize>, u32, usize, Tag)>,
}

impl Observers {
    pub fn note_write(&mut self) {
        if !self.since_write.is_empty() {
            self.since_write = FxHashSet::default();
        }
    }

    /// The read must have a later time than the writes before it.
    pub fn note_read(&mut self, bytes: Range<usize>, read: Epoch, group: u32) {
        if self.since_write.insert((bytes.clone(), group, read.thread(), read.tag())) {
            self.by_word.entry(bytes.start / WORD).or_default().push((read, bytes));
        }
    }

    /// What is lacking to put some read that has observed `write` before `now`. Also gives that read.
    pub fn gap(&self, offset: usize, write: Epoch, now: Epoch, context: &mut RaceContext) -> Option<(Gap, Epoch)> {
        let (writer, mut least) = (context.scope_of(write)?, None::<(Gap, Epoch)>);
        let later = self.by_word.get(&(offset / WORD))?.iter().rev().take_while(|(read, _)| read.time() > write.time());
        for &(read, _) in later.filter(|(_, bytes)| bytes.contains(&offset)) {
            context.work += 1;
            let has_observed = context.scope_of(read).is_some_and(|reader| context.clock.are_mutual(writer, reader));
            match has_observed.then(|| context.gap(read, now)).flatten() {
                Some(Gap::None) => return Some((Gap::None, read)),
                Some(gap) if least.is_none_or(|(least, _)| gap < least) => least = Some((gap, read)),
                _ => {}
            }
        }
        least
    }
}
