//! From the conflicts that a history has found to the races in the log.

use super::{
    Proxy, Strength,
    access::{CheckedAccess, Place},
    idioms::{self, Verdict},
    log::{Entry, Key, Read},
    order::Gap,
    shadow::{Conflict, LONG_LIST, Label},
};
use crate::{
    finding::{Agent, Direction, Idiom, RaceReason, Violation},
    lanes::WARP,
};
use std::ops::Range;

impl CheckedAccess<'_> {
    /// `unchanged` says that the lane's access is a store that leaves the bytes as they were.
    #[cold]
    pub(super) fn judge_conflicts(&mut self, (lane, offset): Place, direction: Direction, unchanged: bool) {
        let mut conflicts = std::mem::take(&mut self.context.conflicts);
        for conflict in conflicts.drain(..) {
            let (earlier, history) = (self.context.labels.of(conflict.earlier), &self.region.history);
            match idioms::judge(&conflict, earlier, (self.access.into(), direction), unchanged) {
                Verdict::Excused(Idiom::SameValue) if history.has_merged_into_write => self.effects.needs_detail = true,
                Verdict::Excused(idiom) => {
                    self.effects.depends_on_schedule |=
                        self.context.clock.group_of(conflict.earlier) != self.context.group.id;
                    self.log.count(idiom, 1);
                }
                Verdict::Unless(roles, reason) => match self.region.locations.excuse(offset, roles) {
                    Some(idiom) => self.log.count(idiom, 1),
                    None => {
                        let key = race_key(earlier, self.access.into(), reason, None);
                        if !self.region.locations.has_doubt(offset, roles, key) {
                            let race = history
                                .is_detailed
                                .then(|| self.race(&conflict, (lane, offset), direction, key, reason));
                            self.region.locations.doubt(offset, roles, key, race);
                        }
                    }
                },
                // A collective's shuffles stand between a warp's reads of the last result and its write of the next.
                Verdict::Race(_)
                    if self.region.is_reserved
                        && conflict.direction == Direction::Read
                        && self.is_in_warp(&conflict, lane) =>
                {
                    self.log.count(Idiom::GroupScratch, 1)
                }
                Verdict::Race(reason) => self.report(&conflict, (lane, offset), direction, reason),
            }
        }
        self.context.conflicts = conflicts;
    }

    /// The read-only cache need not show what the launch has written, whatever orders the two.
    pub(super) fn require_unwritten(&mut self, lane: usize) {
        let offset = self.offsets[lane] as usize;
        if let Some(write) = self.region.history.last_write(offset..offset + self.access.size) {
            self.report(&Conflict::with_write(write), (lane, offset), Direction::Read, RaceReason::NonCoherent);
        }
    }

    /// Nor need another proxy, unless a fence joins the two.
    pub(super) fn require_fenced(&mut self, lane: usize, bytes: Range<usize>, direction: Direction) {
        let Some(proxy) = self.access.by.and_then(|it| Proxy::of(it.agent, self.access.region)) else { return };
        let now = self.epoch(lane);
        if let Some(write) = self.region.history.unfenced_write(bytes, now, proxy, &mut self.context) {
            self.report(&Conflict::with_write(write), (lane, write.0), direction, RaceReason::NoProxyFence);
        }
    }

    fn is_in_warp(&self, Conflict { earlier, .. }: &Conflict, lane: usize) -> bool {
        self.context.clock.group_of(*earlier) == self.context.group.id && earlier.thread() / WARP == lane / WARP
    }

    fn report(&mut self, conflict: &Conflict, (lane, offset): Place, direction: Direction, reason: RaceReason) {
        if !self.region.history.is_detailed {
            self.effects.needs_detail = true;
            return;
        }
        let (earlier, now) = (self.context.labels.of(conflict.earlier), Label::from(self.access));
        let (label, group, thread) = match direction {
            Direction::Read => (now, self.context.group.id, lane),
            Direction::Write => (earlier, self.context.clock.group_of(conflict.earlier), conflict.earlier.thread()),
        };
        let is_weak_read = [direction, conflict.direction].contains(&Direction::Read)
            && !label.strength.is_strong()
            && label.agent.is_none_or(|agent| agent == Agent::Copy);
        let read = is_weak_read.then_some(label.site);
        if let Some(site) = read {
            self.log.note_racing_read(Read {
                site,
                region: self.access.region,
                offset: conflict.offset,
                group,
                thread,
            });
        }
        if conflict.is_last_seen && conflict.direction == Direction::Read {
            // Any of the reads that were not looked at may be used.
            (self.log.has_unlisted_reads, self.context.most_reads) = (true, LONG_LIST);
        }
        let key = race_key(earlier, now, reason, read);
        self.effects.has_error |= !reason.is_warning();
        if !self.log.has(key) {
            let race = self.race(conflict, (lane, offset), direction, key, reason);
            self.log.add(race);
        }
    }

    fn race(
        &mut self,
        conflict: &Conflict,
        (lane, offset): Place,
        direction: Direction,
        key: Key,
        reason: RaceReason,
    ) -> Entry {
        let (is_in_warp, earlier, context) = (self.is_in_warp(conflict, lane), conflict.earlier, &mut self.context);
        let label = context.labels.of(earlier);
        // Volatile accesses within a warp mean to rely on lockstep, and not to signal.
        let is_lockstep = is_in_warp && [label.strength, self.access.strength] == [Strength::Volatile; 2];
        let reason = if is_lockstep && reason == RaceReason::NoRelease { RaceReason::Volatile } else { reason };
        let lacks_fence = matches!(reason, RaceReason::NoAcquire { .. } | RaceReason::NoRelease);
        let gap = conflict.gap.filter(|&(gap, _)| lacks_fence && gap != Gap::None);
        let fence = gap.and_then(|(gap, from)| context.clock.site_of_gap(context.group, from, lane, gap));
        let other = (self.geometry.thread(context.clock.group_of(earlier), earlier.thread()), conflict.direction);
        let element = self.region.element(offset as u64, self.access.shown_size());
        let agents = [Label::from(self.access).agent, label.agent];
        let fault = self.fault(lane, Violation::Race { direction, element, other, agents, reason });
        let (number, region) = (self.log.next_number(), Some(self.access.region));
        Entry { key, fault: fault.related([label.site]).related(fence), number, region }
    }
}

fn race_key(earlier: Label, now: Label, reason: RaceReason, read: Option<super::Site>) -> Key {
    Key::Race { sites: [earlier.site.min(now.site), earlier.site.max(now.site)], reason, read }
}
