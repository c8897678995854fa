//! The searches behind every kind of shrinking. Each asks `fails` whether a candidate still shows the fault.

use super::{Number, Scalar, Tensor};
use std::ops::Range;

/// Past this many elements that are not zero, they are not made simpler one by one.
const MAX_SIMPLIFIED_ELEMENTS: usize = 64;

/// A short part of `0..len` that fails. `suspect` is an index that probably matters.
pub fn shortest_part(len: usize, suspect: Option<usize>, mut fails: impl FnMut(Range<usize>) -> bool) -> Range<usize> {
    let around = suspect.map(|at| [at..at + 1, at.saturating_sub(1)..at + 1, at..at + 2]);
    let guesses = around.into_iter().flatten().chain([0..1, 0..2]);
    if let Some(found) = guesses.filter(|part| part.end <= len && part.len() < len).find(|part| fails(part.clone())) {
        return found;
    }
    let (mut best, mut step) = (0..len, len.next_power_of_two() / 2);
    while step > 0 {
        let cuts = (step < best.len()).then(|| [best.start..best.end - step, best.start + step..best.end]);
        match cuts.into_iter().flatten().find(|part| fails(part.clone())) {
            Some(part) => best = part,
            None => step /= 2,
        }
    }
    best
}

/// Calls `remove` on ever smaller parts of `0..len`, leaving out those inside one that it accepted.
pub fn by_halves(len: usize, mut remove: impl FnMut(Range<usize>) -> bool) {
    let mut parts = std::collections::VecDeque::from_iter((len > 0).then_some(0..len));
    while let Some(part) = parts.pop_front() {
        if !remove(part.clone()) && part.len() > 1 {
            let middle = part.start + part.len() / 2;
            parts.extend([part.start..middle, middle..part.end]);
        }
    }
}

/// The simplest number that fails, which may be `value` itself.
pub fn simplest(value: Scalar, mut fails: impl FnMut(Scalar) -> bool) -> Scalar {
    let whole = |number| Scalar::new(value.ty, Number::Int(number)).ok();
    let mut plain = [0, 1].into_iter().filter_map(whole);
    if let Some(found) = plain.find(|&candidate| candidate == value || fails(candidate)) {
        return found;
    }
    let with = |bits| Scalar::from_bits(value.ty, bits);
    let Some(format) = value.ty.format() else {
        let (sign, magnitude) = (value.int().signum(), value.int().abs());
        let sign = if sign < 0 && whole(magnitude).is_some_and(&mut fails) { 1 } else { sign };
        let least =
            bisect(0, magnitude as u64, |magnitude| whole(sign * i128::from(magnitude)).is_some_and(&mut fails));
        return whole(sign * i128::from(least)).unwrap_or(value);
    };
    let mut best = value.bits;
    if best & format.sign() != 0 && fails(with(format.magnitude(best))) {
        best = format.magnitude(best);
    }
    let (sign, magnitude) = (best & format.sign(), format.magnitude(best));
    if format.is_nan(best) {
        let quiet = with(format.quiet_nan());
        return if best != quiet.bits && fails(quiet) { quiet } else { with(best) };
    }
    if sign != 0 && fails(with(sign | format.one())) {
        return with(sign | format.one());
    }
    // As near to 1 as it can be, and then with as few digits.
    let toward_one =
        |steps: u64| sign | if magnitude > format.one() { format.one() + steps } else { format.one() - steps };
    let nearest = toward_one(bisect(0, magnitude.abs_diff(format.one()), |steps| fails(with(toward_one(steps)))));
    let rounded =
        (1..=format.fraction_bits).rev().flat_map(|cut| [nearest >> cut << cut, ((nearest >> cut) + 1) << cut]);
    let mut shorter = rounded.filter(|bits| bits.trailing_zeros() > nearest.trailing_zeros()).map(with);
    shorter.find(|&candidate| fails(candidate)).unwrap_or(with(nearest))
}

/// A number from above `passing` up to `failing` that fails, while the one below it does not.
fn bisect(mut passing: u64, mut failing: u64, mut fails: impl FnMut(u64) -> bool) -> u64 {
    while passing + 1 < failing {
        let middle = passing + (failing - passing) / 2;
        *(if fails(middle) { &mut failing } else { &mut passing }) = middle;
    }
    failing
}

/// `tensor` with as many zeros as it can have, and its other elements at their simplest.
pub fn simplest_tensor(tensor: &Tensor, mut fails: impl FnMut(&Tensor) -> bool) -> Tensor {
    let mut best = tensor.clone();
    let mut fill = |best: &mut Tensor, part: Range<usize>, bits: u64| {
        if part.clone().all(|index| best.at(index).bits == bits) {
            return true;
        }
        let bits = |index| if part.contains(&index) { bits } else { best.at(index).bits };
        Tensor::tabulate(best.ty(), best.len(), bits).ok().filter(&mut fails).map(|simpler| *best = simpler).is_some()
    };
    let one = Scalar::new(tensor.ty(), Number::Int(1)).map_or(0, |one| one.bits);
    if !fill(&mut best, 0..tensor.len(), 0)
        && fill(&mut best, 0..tensor.len(), one)
        && tensor.len() > MAX_SIMPLIFIED_ELEMENTS
    {
        return best;
    }
    // Where nearly every element matters, going on would try each of them.
    let mut failed_tries_left = 16 * MAX_SIMPLIFIED_ELEMENTS;
    by_halves(tensor.len(), |part| {
        failed_tries_left == 0 || fill(&mut best, part, 0) || {
            failed_tries_left -= 1;
            false
        }
    });
    let left: Vec<usize> = (0..best.len()).filter(|&index| best.at(index).bits != 0).collect();
    for &index in left.iter().filter(|_| left.len() <= MAX_SIMPLIFIED_ELEMENTS) {
        let value = simplest(best.at(index), |value| fill(&mut best.clone(), index..index + 1, value.bits));
        fill(&mut best, index..index + 1, value.bits);
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Type;

    #[test]
    fn a_part_holds_just_what_the_fault_needs() {
        assert_eq!(shortest_part(4096, None, |part| part.contains(&2777)), 2777..2778);
        assert_eq!(shortest_part(1000, Some(3), |part| part.contains(&500) && part.contains(&517)), 500..518);
        assert_eq!(shortest_part(7, Some(6), |part| part.len() == 7), 0..7);
    }

    #[test]
    fn a_number_stops_at_the_threshold() {
        let shrunk = |ty, from, fails: fn(f64) -> bool| {
            let value = Scalar::new(ty, Number::Float(from)).unwrap();
            simplest(value, |value| fails(value.number().to_f64())).number().to_f64()
        };
        assert_eq!(shrunk(Type::U32, 4e9, |x| x >= 1000.0), 1000.0);
        assert_eq!(shrunk(Type::I8, -128.0, |x| x < -5.0), -6.0);
        assert_eq!(shrunk(Type::F32, -12345.678, |x| x.abs() > 100.0), 128.0);
        assert_eq!(shrunk(Type::F64, 1e-30, |x| x > 0.0 && x < 0.3), 0.25);
        assert_eq!(shrunk(Type::F32, 0.7, |x| x == f64::from(0.7f32)), f64::from(0.7f32));
    }
}
