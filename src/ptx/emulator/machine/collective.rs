//! Shuffles, votes and the other instructions that the lanes of a mask carry out together.
//!
//! Of these, only `bar.warp.sync` orders the lanes' own accesses.

use super::{
    Machine, Progress,
    matrix::complete_units,
    splits::{Split, State},
    undefined::{Origin, Taint},
};
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::code::{Collective, CollectiveKind, Op, Reg, Shuffle, Vote, low_bits},
    sanitize::Fault,
};

/// Lanes of one warp that take part in the same collective.
#[derive(Clone, Copy)]
struct MemberGroup {
    warp: usize,
    lanes: u32,
}

impl MemberGroup {
    fn mask(self) -> Mask {
        Mask::of_warp(self.warp, self.lanes)
    }

    fn threads(self) -> impl Iterator<Item = usize> {
        (0..32).filter(move |lane| self.lanes >> lane & 1 == 1).map(move |lane| self.warp * 32 + lane)
    }

    fn those(self, test: impl Fn(usize) -> bool) -> u32 {
        self.threads().fold(0, |lanes, thread| lanes | u32::from(test(thread)) << (thread % 32))
    }
}

fn union(groups: &[MemberGroup]) -> Mask {
    groups.iter().fold(Mask::NONE, |lanes, group| lanes | group.mask())
}

/// What a collective gives each thread.
struct Outcome {
    values: Vec<u64>,
    predicates: Mask,
    taints: Vec<(usize, Taint)>,
}

/// The lane that `lane` reads from, if it is in range.
fn shuffled(mode: Shuffle, lane: usize, b: u64, c: u64) -> Option<usize> {
    let (lane, b, clamp, segment) = (lane as i32, b as i32 & 31, c as i32 & 31, (c >> 8) as i32 & 31);
    let (start, bound) = (lane & segment, lane & segment | clamp & !segment);
    let from = match mode {
        Shuffle::Up => lane - b,
        Shuffle::Down => lane + b,
        Shuffle::Bfly => lane ^ b,
        Shuffle::Idx => start | b & !segment,
    };
    if mode == Shuffle::Up { from >= bound } else { from <= bound }.then_some(from as usize)
}

impl Machine<'_> {
    /// Carries out the collective if all who take part are among the active lanes.
    pub(super) fn try_collective(&mut self, collective: &Collective, active: &Active) -> Result<Progress, Fault> {
        let groups = self.complete_groups(collective.members, active)?;
        if groups.iter().map(|group| group.lanes.count_ones() as usize).sum::<usize>() < active.mask.count() {
            return Ok(Progress::Diverted);
        }
        self.run_collective(collective, &groups, active);
        Ok(Progress::Next)
    }

    /// The groups that have all of their living members among `present`.
    fn complete_groups(&mut self, members: Option<Reg>, present: &Active) -> Result<Vec<MemberGroup>, Fault> {
        let warps = present.mask.warps().map(|(warp, lanes)| MemberGroup { warp, lanes });
        let Some(members) = members else { return Ok(warps.collect()) };
        self.require_defined(members, present, Usage::MemberMask);
        let (masks, mut groups) = (self.registers.values(members), Vec::new());
        for mut left in warps {
            let living = self.live.warp(left.warp);
            while let Some(first) = left.threads().next() {
                let named = masks[first] as u32 & living;
                let group = MemberGroup { lanes: left.those(|thread| masks[thread] as u32 & living == named), ..left };
                if let Some(outsider) = (MemberGroup { lanes: group.lanes & !named, ..group }).threads().next() {
                    return Err(self.fault(outsider, Violation::NotInMemberMask(masks[outsider] as u32)));
                }
                groups.extend((group.lanes == named).then_some(group));
                left.lanes &= !group.lanes;
            }
        }
        Ok(groups)
    }

    /// Once nothing else can run, lets those go on who are complete among themselves. Gives their lanes.
    pub(super) fn complete_waiting_collectives(&mut self) -> Result<Mask, Fault> {
        let waiting = Vec::from_iter(self.splits.iter().filter(|split| split.state == State::AtCollective).cloned());
        for split in &waiting {
            let done = match &self.select(split).op {
                Op::Collective(collective) => self.run_collective_across(collective, &waiting)?,
                op => {
                    let complete = Active::new(complete_units(op, split.lanes));
                    if !complete.is_empty() {
                        self.execute(split, op, &complete)?;
                    }
                    complete.mask
                }
            };
            if !done.is_empty() {
                self.splits
                    .take(State::AtCollective, done)
                    .into_iter()
                    .for_each(|split| self.splits.insert(split.released()));
                return Ok(done);
            }
        }
        Ok(Mask::NONE)
    }

    /// Lanes may meet at different instructions of the same kind, so their operands are brought
    /// together in the staging rows: sources in 0 to 2, the mask in 3, results in 4 and 5. Gives the lanes that have met.
    fn run_collective_across(&mut self, like: &Collective, waiting: &[Split]) -> Result<Mask, Fault> {
        let staged = Collective {
            kind: like.kind,
            passes_on_signal: like.passes_on_signal,
            members: Some(Reg::staging(3)),
            sources: (0..like.sources.len() as u32).map(Reg::staging).collect(),
            targets: [4, 5].map(|row| Some(Reg::staging(row))),
        };
        let (site, mut present, mut alike) = (self.site, Mask::NONE, Vec::new());
        for split in waiting {
            if let Op::Collective(own) = &self.select(split).op
                && own.kind == like.kind
            {
                let operands = staged.sources.iter().chain(&staged.members).zip(own.sources.iter().chain(&own.members));
                operands.for_each(|(&to, &from)| self.registers.copy(to, from, &Active::new(split.lanes)));
                present = present | split.lanes;
                alike.push((split, own));
            }
        }
        self.site = site;
        let groups = self.complete_groups(staged.members, &Active::new(present))?;
        let met = union(&groups);
        self.run_collective(&staged, &groups, &Active::new(met));
        for (split, own) in alike {
            self.select(split);
            for (&to, &from) in own.targets.iter().flatten().zip(staged.targets.iter().flatten()) {
                self.registers.copy(to, from, &Active::new(split.lanes & met));
            }
        }
        Ok(met)
    }

    fn run_collective(&mut self, collective: &Collective, groups: &[MemberGroup], active: &Active) {
        let Collective { kind, sources, targets: [value, predicate], passes_on_signal, .. } = collective;
        if *kind == CollectiveKind::Sync {
            return groups.iter().for_each(|group| self.memory.sync_lanes(group.mask()));
        }
        if *passes_on_signal {
            groups.iter().for_each(|group| self.memory.share_acquired(group.mask()));
        }
        let mut outcome = Outcome { values: vec![0; active.span.end], predicates: Mask::NONE, taints: Vec::new() };
        let is_defined = sources.iter().all(|&source| self.registers.is_defined(source, active));
        for &group in groups {
            match *kind {
                CollectiveKind::Shuffle(mode) => self.shuffle(mode, sources, group, is_defined, &mut outcome),
                kind => {
                    let values = sources.first().map_or(&[][..], |&source| self.registers.values(source));
                    self.combine(kind, values, group, &mut outcome);
                    if !is_defined && let Some(taint) = self.combined_taint(kind, sources[0], group) {
                        outcome.taints.extend(group.threads().map(|thread| (thread, taint)));
                    }
                }
            }
        }
        if let Some(target) = *value {
            self.registers.produce(target, active, |out| out[..active.span.end].copy_from_slice(&outcome.values));
            self.registers.set_taints(target, outcome.taints.iter().copied());
        }
        if let Some(target) = *predicate {
            self.registers.fill(target, active, |thread| outcome.predicates.contains(thread).into());
            if matches!(kind, CollectiveKind::Match { .. }) {
                self.registers.set_taints(target, outcome.taints);
            }
        }
    }

    fn shuffle(&self, mode: Shuffle, sources: &[Reg], group: MemberGroup, is_defined: bool, outcome: &mut Outcome) {
        let [a, b, c] = [0, 1, 2].map(|index| self.registers.values(sources[index]));
        for thread in group.threads() {
            let in_range = shuffled(mode, thread % 32, b[thread], c[thread]);
            let from = in_range.unwrap_or(thread % 32);
            if in_range.is_some() {
                outcome.predicates.insert(thread);
            }
            if group.lanes >> from & 1 == 0 {
                let origin = Origin::Shuffle { site: self.site, lane: thread as u16, from: from as u8 };
                outcome.taints.push((thread, Taint::whole(origin)));
                continue;
            }
            outcome.values[thread] = a[group.warp * 32 + from];
            if !is_defined {
                let in_selector = sources[1..].iter().find_map(|&source| self.registers.taint(source, thread));
                let taint = in_selector.map(Taint::spread).or(self.registers.taint(sources[0], group.warp * 32 + from));
                outcome.taints.extend(taint.map(|taint| (thread, taint)));
            }
        }
    }

    /// The collectives whose result depends on the operands of the whole group.
    fn combine(&self, kind: CollectiveKind, values: &[u64], group: MemberGroup, outcome: &mut Outcome) {
        let leader = group.lanes.trailing_zeros();
        let equal_to =
            |thread: usize, bits| group.those(|other| (values[other] ^ values[thread]) & low_bits(bits) == 0);
        let result = match kind {
            CollectiveKind::Vote(vote) => {
                let yes_votes = group.those(|thread| values[thread] & 1 == 1);
                u64::from(match vote {
                    Vote::All => u32::from(yes_votes == group.lanes),
                    Vote::Any => u32::from(yes_votes != 0),
                    Vote::Uniform => u32::from(yes_votes == 0 || yes_votes == group.lanes),
                    Vote::Ballot => yes_votes,
                    Vote::Count => yes_votes.count_ones(),
                })
            }
            CollectiveKind::Match { all: false, bits } => {
                return group.threads().for_each(|thread| outcome.values[thread] = equal_to(thread, bits).into());
            }
            CollectiveKind::Match { bits, .. } if equal_to(group.warp * 32 + leader as usize, bits) != group.lanes => 0,
            CollectiveKind::Match { .. } => {
                outcome.predicates = outcome.predicates | group.mask();
                group.lanes.into()
            }
            CollectiveKind::Reduce(update) => group
                .threads()
                .map(|thread| values[thread])
                .reduce(|a, b| update.of_integers(a, b, 0).unwrap_or(a))
                .unwrap_or(0),
            CollectiveKind::Elect => {
                outcome.predicates.insert(group.warp * 32 + leader as usize);
                leader.into()
            }
            CollectiveKind::ActiveMask | CollectiveKind::Sync | CollectiveKind::Shuffle(_) => group.lanes.into(),
        };
        group.threads().for_each(|thread| outcome.values[thread] = result);
    }

    fn combined_taint(&self, kind: CollectiveKind, source: Reg, group: MemberGroup) -> Option<Taint> {
        let taint = group.threads().find_map(|thread| self.registers.taint(source, thread))?;
        let undefined = group.those(|thread| self.registers.taint(source, thread).is_some());
        let yes_votes = group.those(|thread| self.registers.values(source)[thread] & 1 == 1);
        match kind {
            CollectiveKind::Vote(Vote::Ballot) => Some(Taint { bits: undefined.into(), ..taint }),
            CollectiveKind::Vote(Vote::Any) if yes_votes & !undefined != 0 => None,
            CollectiveKind::Vote(Vote::All) if group.lanes & !yes_votes & !undefined != 0 => None,
            _ => Some(taint.spread()),
        }
    }
}
