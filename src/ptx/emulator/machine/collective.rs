//! Shuffles, votes and the other instructions that the lanes of a mask carry out together.
//!
//! Of these, only `bar.warp.sync` orders memory.

use super::{
    Machine,
    matrix::whole_warps,
    paths::{Path, State},
    undefined::{Origin, Taint},
};
use crate::{
    finding::{Usage, Violation},
    lanes::{Active, Mask},
    ptx::emulator::{
        code::{Collective, CollectiveKind, Fold, Op, Reg, Shuffle, Vote, low_bits},
        numeric::Int,
    },
    sanitize::{Fault, Memory},
};

/// Lanes of one warp that take part in the same collective.
#[derive(Clone, Copy)]
struct Team {
    warp: usize,
    lanes: u32,
}

impl Team {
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

fn union(teams: &[Team]) -> Mask {
    teams.iter().fold(Mask::NONE, |lanes, team| lanes | team.mask())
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

fn combine(fold: Fold, int: Int, a: u64, b: u64) -> u64 {
    match fold {
        Fold::Add => a.wrapping_add(b),
        Fold::Min => std::cmp::min_by_key(a, b, |&value| int.key(value)),
        Fold::Max => std::cmp::max_by_key(a, b, |&value| int.key(value)),
        Fold::And => a & b,
        Fold::Or => a | b,
        Fold::Xor => a ^ b,
    }
}

impl Machine<'_> {
    /// Carries out the collective if all who take part are among the active lanes.
    pub(super) fn try_collective(
        &mut self,
        memory: &mut Memory,
        collective: &Collective,
        active: &Active,
    ) -> Result<bool, Fault> {
        let teams = self.complete_teams(memory, collective.members, active)?;
        let is_ready = teams.iter().map(|team| team.lanes.count_ones() as usize).sum::<usize>() == active.mask.count();
        if is_ready {
            self.cooperate(memory, collective, &teams, active);
        }
        Ok(is_ready)
    }

    /// The teams that have all of their living members among `present`.
    fn complete_teams(
        &mut self,
        memory: &mut Memory,
        members: Option<Reg>,
        present: &Active,
    ) -> Result<Vec<Team>, Fault> {
        let warps = present.mask.warps().map(|(warp, lanes)| Team { warp, lanes });
        let Some(members) = members else { return Ok(warps.collect()) };
        self.require_defined(memory, members, present, Usage::MemberMask);
        let (masks, mut teams) = (self.registers.values(members), Vec::new());
        for mut left in warps {
            let living = self.live.warp(left.warp);
            while let Some(first) = left.threads().next() {
                let named = masks[first] as u32 & living;
                let team = Team { lanes: left.those(|thread| masks[thread] as u32 & living == named), ..left };
                if let Some(outsider) = (Team { lanes: team.lanes & !named, ..team }).threads().next() {
                    return Err(self.fault(memory, outsider, Violation::NotInMemberMask(masks[outsider] as u32)));
                }
                teams.extend((team.lanes == named).then_some(team));
                left.lanes &= !team.lanes;
            }
        }
        Ok(teams)
    }

    /// Once nothing else can run, lets those go on who are complete among themselves. False if none are.
    pub(super) fn gather_stragglers(&mut self, memory: &mut Memory) -> Result<bool, Fault> {
        let waiting: Vec<Path> =
            self.paths.iter().filter(|path| path.state == State::Gathering).map(|path| path.part(path.lanes)).collect();
        for path in &waiting {
            let done = match &self.focus(path).op {
                Op::Collective(collective) => self.cooperate_across(memory, collective, &waiting)?,
                Op::Matrix(matrix) if !whole_warps(path.lanes).is_empty() => {
                    self.matrix(memory, matrix, &Active::new(whole_warps(path.lanes)))?;
                    whole_warps(path.lanes)
                }
                _ => Mask::NONE,
            };
            if !done.is_empty() {
                self.paths.take(State::Gathering, done).into_iter().for_each(|path| self.paths.park(path.released()));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lanes may meet at different instructions of the same kind, so their operands are brought
    /// together in the staging rows. Gives the lanes that have met.
    fn cooperate_across(&mut self, memory: &mut Memory, like: &Collective, waiting: &[Path]) -> Result<Mask, Fault> {
        let staged = Collective {
            kind: like.kind,
            members: Some(Reg::staging(3)),
            sources: (0..like.sources.len() as u32).map(Reg::staging).collect(),
            targets: [4, 5].map(|row| Some(Reg::staging(row))),
        };
        let (site, mut present, mut alike) = (self.site, Mask::NONE, Vec::new());
        for path in waiting {
            if let Op::Collective(own) = &self.focus(path).op
                && own.kind == like.kind
            {
                let operands = staged.sources.iter().chain(&staged.members).zip(own.sources.iter().chain(&own.members));
                operands.for_each(|(&to, &from)| self.registers.copy(to, from, &Active::new(path.lanes)));
                present = present | path.lanes;
                alike.push((path, own));
            }
        }
        self.site = site;
        let teams = self.complete_teams(memory, staged.members, &Active::new(present))?;
        let met = union(&teams);
        self.cooperate(memory, &staged, &teams, &Active::new(met));
        for (path, own) in alike {
            self.focus(path);
            for (&to, &from) in own.targets.iter().flatten().zip(staged.targets.iter().flatten()) {
                self.registers.copy(to, from, &Active::new(path.lanes & met));
            }
        }
        Ok(met)
    }

    fn cooperate(&mut self, memory: &mut Memory, collective: &Collective, teams: &[Team], active: &Active) {
        let Collective { kind, sources, targets: [value, predicate], .. } = collective;
        if *kind == CollectiveKind::Sync {
            return teams.iter().for_each(|team| memory.meet(&mut self.group, team.mask()));
        }
        let mut outcome = Outcome { values: vec![0; active.span.end], predicates: Mask::NONE, taints: Vec::new() };
        let is_defined = sources.iter().all(|&source| self.registers.is_defined(source, active));
        for &team in teams {
            match *kind {
                CollectiveKind::Shuffle(mode) => self.shuffle(mode, sources, team, is_defined, &mut outcome),
                kind => {
                    self.pool(
                        kind,
                        sources.first().map_or(&[], |&source| self.registers.values(source)),
                        team,
                        &mut outcome,
                    );
                    if !is_defined && let Some(taint) = self.pooled_taint(kind, sources[0], team) {
                        outcome.taints.extend(team.threads().map(|thread| (thread, taint)));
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

    fn shuffle(&self, mode: Shuffle, sources: &[Reg], team: Team, is_defined: bool, outcome: &mut Outcome) {
        let [a, b, c] = [0, 1, 2].map(|index| self.registers.values(sources[index]));
        for thread in team.threads() {
            let in_range = shuffled(mode, thread % 32, b[thread], c[thread]);
            let from = in_range.unwrap_or(thread % 32);
            if in_range.is_some() {
                outcome.predicates.insert(thread);
            }
            if team.lanes >> from & 1 == 0 {
                let origin = Origin::Shuffle { site: self.site, lane: thread as u16, from: from as u8 };
                outcome.taints.push((thread, Taint { bits: u64::MAX, origin }));
                continue;
            }
            outcome.values[thread] = a[team.warp * 32 + from];
            if !is_defined {
                let steering = sources[1..].iter().find_map(|&source| self.registers.taint(source, thread));
                let taint = steering.map(Taint::spread).or(self.registers.taint(sources[0], team.warp * 32 + from));
                outcome.taints.extend(taint.map(|taint| (thread, taint)));
            }
        }
    }

    /// The collectives whose result depends on the operands of the whole team.
    fn pool(&self, kind: CollectiveKind, values: &[u64], team: Team, outcome: &mut Outcome) {
        let leader = team.lanes.trailing_zeros();
        let equal_to = |thread: usize, bits| team.those(|other| (values[other] ^ values[thread]) & low_bits(bits) == 0);
        let result = match kind {
            CollectiveKind::Vote(vote) => {
                let ayes = team.those(|thread| values[thread] & 1 == 1);
                u64::from(match vote {
                    Vote::All => u32::from(ayes == team.lanes),
                    Vote::Any => u32::from(ayes != 0),
                    Vote::Uniform => u32::from(ayes == 0 || ayes == team.lanes),
                    Vote::Ballot => ayes,
                    Vote::Count => ayes.count_ones(),
                })
            }
            CollectiveKind::Match { all: false, bits } => {
                return team.threads().for_each(|thread| outcome.values[thread] = equal_to(thread, bits).into());
            }
            CollectiveKind::Match { bits, .. } if equal_to(team.warp * 32 + leader as usize, bits) != team.lanes => 0,
            CollectiveKind::Match { .. } => {
                outcome.predicates = outcome.predicates | team.mask();
                team.lanes.into()
            }
            CollectiveKind::Reduce { fold, signed } => {
                let operands = team.threads().map(|thread| values[thread]);
                operands.reduce(|a, b| combine(fold, Int::new(32, signed), a, b)).unwrap_or(0)
            }
            CollectiveKind::Elect => {
                outcome.predicates.insert(team.warp * 32 + leader as usize);
                leader.into()
            }
            CollectiveKind::ActiveMask | CollectiveKind::Sync | CollectiveKind::Shuffle(_) => team.lanes.into(),
        };
        team.threads().for_each(|thread| outcome.values[thread] = result);
    }

    fn pooled_taint(&self, kind: CollectiveKind, source: Reg, team: Team) -> Option<Taint> {
        let taint = team.threads().find_map(|thread| self.registers.taint(source, thread))?;
        let undefined = team.those(|thread| self.registers.taint(source, thread).is_some());
        let ayes = team.those(|thread| self.registers.values(source)[thread] & 1 == 1);
        match kind {
            CollectiveKind::Vote(Vote::Ballot) => Some(Taint { bits: undefined.into(), ..taint }),
            CollectiveKind::Vote(Vote::Any) if ayes & !undefined != 0 => None,
            CollectiveKind::Vote(Vote::All) if team.lanes & !ayes & !undefined != 0 => None,
            _ => Some(taint.spread()),
        }
    }
}
