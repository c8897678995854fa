//! Every thread's registers, and which of their bits are undefined.

use super::undefined::Taint;
use crate::{
    lanes::{Active, Mask, Rows, WARP, all_lie_in},
    ptx::emulator::{
        code::Reg,
        semantics::{Propagation, Semantics},
    },
};
use std::hash::Hash;

/// Which of a row's lanes are undefined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Undefined {
    None,
    /// All, as nothing has written them.
    Unwritten,
    /// Those of its [`Shadow`].
    Some,
}

#[derive(Clone, Default)]
struct Shadow {
    lanes: Mask,
    /// By lane; empty while all undefined lanes are simply unwritten.
    taints: Vec<Taint>,
}

pub struct Registers {
    rows: Rows,
    /// By row: the one test that a step on defined values pays for.
    undefined: Vec<Undefined>,
    /// By row, as far as any has needed one.
    shadows: Vec<Shadow>,
    everyone: Mask,
    lanes: usize,
    /// The first row of the running function.
    pub base: usize,
}

impl Registers {
    pub fn new(fixed: usize, of_entry: usize, lanes: usize) -> Self {
        let (undefined, everyone) = (vec![Undefined::None; fixed], Mask::first(lanes));
        Self { rows: Rows::new(fixed + of_entry, lanes), undefined, shadows: Vec::new(), everyone, lanes, base: fixed }
    }

    pub fn hash_values(&self, hasher: &mut impl std::hash::Hasher) {
        self.rows.hash(hasher);
    }

    pub fn fixed_row(&mut self, row: usize) -> &mut [u64] {
        &mut self.rows[row]
    }

    /// Gives the lanes `count` unwritten rows from `base` on.
    pub fn open_frame(&mut self, base: usize, count: usize, active: &Active) {
        self.rows.grow_to(base + count);
        self.undefined.resize(self.undefined.len().max(base + count), Undefined::None);
        if self.is_everyone(active) {
            return self.undefined[base..base + count].fill(Undefined::Unwritten);
        }
        for row in base..base + count {
            let shadow = self.shadow(row);
            shadow.lanes = shadow.lanes | active.mask;
            if !shadow.taints.is_empty() {
                active.lanes().for_each(|lane| shadow.taints[lane] = Taint::UNWRITTEN);
            }
        }
    }

    #[inline]
    fn undefined_lanes(&self, row: usize) -> &Mask {
        match self.undefined[row] {
            Undefined::None => &Mask::NONE,
            Undefined::Unwritten => &self.everyone,
            Undefined::Some => &self.shadows[row].lanes,
        }
    }

    /// For a change to some of the row's lanes.
    fn shadow(&mut self, row: usize) -> &mut Shadow {
        if self.undefined[row] != Undefined::Some {
            self.shadows.resize_with(self.shadows.len().max(row + 1), Shadow::default);
            self.shadows[row].lanes = *self.undefined_lanes(row);
            self.shadows[row].taints.clear();
            self.undefined[row] = Undefined::Some;
        }
        &mut self.shadows[row]
    }

    #[inline]
    pub fn row(&self, reg: Reg) -> usize {
        reg.row as usize + if reg.fixed { 0 } else { self.base }
    }

    /// Names the same row whichever function is running.
    pub fn pinned(&self, reg: Reg) -> Reg {
        Reg { row: self.row(reg) as u32, fixed: true, ..reg }
    }

    #[inline]
    pub fn values(&self, reg: Reg) -> &[u64] {
        &self.rows[self.row(reg)]
    }

    /// The active lanes, grouped by what they hold in `reg`.
    pub fn by_value(&self, reg: Reg, active: &Active) -> Vec<(u64, Mask)> {
        let (values, mask) = (self.values(reg), reg.mask());
        let first = values[active.span.start];
        if all_lie_in(&values[active.span.clone()], first, 1) {
            return vec![(first & mask, active.mask)];
        }
        let mut groups: Vec<(u64, Mask)> = Vec::new();
        for lane in active.lanes() {
            match groups.iter_mut().find(|(value, _)| *value == values[lane] & mask) {
                Some((_, lanes)) => lanes.insert(lane),
                None => groups.push((values[lane] & mask, Mask::from_iter([lane]))),
            }
        }
        groups
    }

    #[inline]
    pub fn is_defined(&self, reg: Reg, active: &Active) -> bool {
        let row = self.row(reg);
        self.undefined[row] == Undefined::None || !self.undefined_lanes(row).meets(active)
    }

    pub fn taint(&self, reg: Reg, lane: usize) -> Option<Taint> {
        let row = self.row(reg);
        let own = || (self.undefined[row] == Undefined::Some).then(|| self.shadows[row].taints.get(lane).copied());
        let taint = self.undefined_lanes(row).contains(lane).then(|| own().flatten().unwrap_or(Taint::UNWRITTEN))?;
        taint.only(reg.mask())
    }

    /// The active lanes that have undefined bits.
    pub fn taints(&self, reg: Reg, active: &Active) -> Vec<(usize, Taint)> {
        if self.is_defined(reg, active) {
            return Vec::new();
        }
        active.lanes().filter_map(|lane| Some((lane, self.taint(reg, lane)?))).collect()
    }

    #[inline]
    pub fn first_taint_in_warp(&self, reg: Reg, warp: usize) -> Option<Taint> {
        let is_defined = self.undefined_lanes(self.row(reg)).warp(warp) == 0;
        if is_defined { None } else { (warp * WARP..(warp + 1) * WARP).find_map(|lane| self.taint(reg, lane)) }
    }

    /// Makes bits undefined in lanes that have just been written.
    pub fn set_taints(&mut self, reg: Reg, taints: impl IntoIterator<Item = (usize, Taint)>) {
        let (row, lanes) = (self.row(reg), self.lanes);
        for (lane, taint) in taints.into_iter().filter_map(|(lane, taint)| Some((lane, taint.only(reg.mask())?))) {
            let shadow = self.shadow(row);
            shadow.taints.resize(lanes, Taint::UNWRITTEN);
            shadow.taints[lane] = taint;
            shadow.lanes.insert(lane);
        }
    }

    #[inline]
    fn define(&mut self, row: usize, active: &Active) {
        if self.is_everyone(active) {
            self.undefined[row] = Undefined::None;
        } else if self.undefined[row] != Undefined::None && self.undefined_lanes(row).meets(active) {
            let shadow = self.shadow(row);
            shadow.lanes = shadow.lanes - active.mask;
            if shadow.lanes.is_empty() {
                self.undefined[row] = Undefined::None;
            }
        }
    }

    #[inline]
    fn is_everyone(&self, active: &Active) -> bool {
        active.dense && active.span.len() == self.lanes
    }

    /// Sets the active lanes of `target` to the defined values that `write` leaves in a row.
    #[inline]
    pub fn produce<T>(&mut self, target: Reg, active: &Active, write: impl FnOnce(&mut [u64]) -> T) -> T {
        let row = self.row(target);
        self.define(row, active);
        self.rows.produce(row, active, |out, _| write(out))
    }

    /// The same, for a `write` that reads no register. It may change any lane of the span.
    #[inline]
    pub fn overwrite(&mut self, target: Reg, active: &Active, write: impl FnOnce(&mut [u64])) {
        if !active.dense {
            return self.produce(target, active, write);
        }
        let row = self.row(target);
        self.define(row, active);
        write(&mut self.rows[row]);
    }

    /// The rows of so many different targets, for the caller to fill in all of some lanes that have no gap.
    #[inline]
    pub fn overwrite_all<const COUNT: usize>(
        &mut self,
        targets: &[Reg],
        active: &Active,
    ) -> Option<[&mut [u64]; COUNT]> {
        let rows = <[Reg; COUNT]>::try_from(targets).ok().filter(|_| active.dense)?.map(|it| self.row(it));
        rows.iter().for_each(|&row| self.define(row, active));
        self.rows.several(rows)
    }

    #[inline]
    pub fn set_warp(&mut self, target: Reg, warp: usize, values: [u64; WARP]) {
        let row = self.row(target);
        if self.undefined[row] != Undefined::None {
            self.define(row, &Active::new(Mask::of_warp(warp, u32::MAX)));
        }
        self.rows[row][warp * WARP..][..WARP].copy_from_slice(&values);
    }

    pub fn fill(&mut self, target: Reg, active: &Active, value: impl Fn(usize) -> u64) {
        self.produce(target, active, |out| active.lanes().for_each(|lane| out[lane] = value(lane)));
    }

    pub fn copy(&mut self, target: Reg, source: Reg, active: &Active) {
        let (taints, row) = (self.taints(source, active), self.row(target));
        self.rows.assign(row, self.row(source), active);
        self.define(row, active);
        self.set_taints(target, taints);
    }

    #[inline(always)]
    pub fn compute(&mut self, target: Reg, sources: &[Reg], semantics: &Semantics, active: &Active) {
        let (mut rows, mut defined) = ([0; 4], true);
        for (row, &source) in rows.iter_mut().zip(sources) {
            *row = self.row(source);
            defined &= self.is_defined(source, active);
        }
        if !defined {
            return self.compute_with_taints(target, (sources, rows), semantics, active);
        }
        let row = self.row(target);
        self.rows.apply(row, &semantics.function, &rows[..sources.len()], active);
        self.define(row, active);
    }

    #[cold]
    fn compute_with_taints(
        &mut self,
        target: Reg,
        (sources, rows): (&[Reg], [usize; 4]),
        semantics: &Semantics,
        active: &Active,
    ) {
        let (taints, row) = (self.propagate(sources, semantics, active), self.row(target));
        self.rows.apply(row, &semantics.function, &rows[..sources.len()], active);
        self.define(row, active);
        self.set_taints(target, taints);
    }

    fn propagate(&self, sources: &[Reg], semantics: &Semantics, active: &Active) -> Vec<(usize, Taint)> {
        let tainted = sources.iter().fold(Mask::NONE, |lanes, &source| lanes | *self.undefined_lanes(self.row(source)));
        let result = |lane: usize| {
            let values = std::array::from_fn(|index| sources.get(index).map_or(0, |&source| self.values(source)[lane]));
            let taints: [_; 4] = std::array::from_fn(|index| self.taint(*sources.get(index)?, lane));
            let undefined = taints.map(|taint| taint.map_or(0, |taint| taint.bits));
            let bits = semantics.undefined_bits(values, undefined);
            // The operand to report is one whose undefined bits get through by themselves.
            let alone = |index: usize| std::array::from_fn(|other| if other == index { undefined[index] } else { 0 });
            let mut candidates = taints.iter().enumerate().filter_map(|(index, taint)| Some((index, (*taint)?)));
            let first = candidates.next()?;
            let gets_through = |&(index, _): &(usize, Taint)| semantics.undefined_bits(values, alone(index)) != 0;
            let (_, cause) = if semantics.propagation == Propagation::Whole {
                first
            } else {
                candidates.find(gets_through).unwrap_or(first)
            };
            let only_moves =
                matches!(semantics.propagation, Propagation::Moves(_) | Propagation::And | Propagation::Or);
            Some((lane, Taint { bits, is_computed: cause.is_computed || !only_moves, ..cause }))
        };
        (tainted & active.mask).iter().filter_map(result).collect()
    }
}
