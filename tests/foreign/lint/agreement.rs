//! The lint and `ptxas` on thousands of mutated instructions. `LINT_SEED` picks other mutants.

use super::{
    judges::{self, Refusals},
    mutate::{self, Header, Mutator},
};
use std::collections::{BTreeMap, BTreeSet};

const MUTANTS: usize = 8000;

/// Each instruction gets a kernel of its own, on a line of its own, so that no verdict depends on a neighbour.
fn module((version, target): Header, instructions: &[&str]) -> String {
    let mut text = format!(
        ".version {version} .target {target} .address_size 64 .global .align 16 .b32 table[64]; \
         .const .align 16 .b32 weights[64]; .shared .align 16 .b32 tile[64];\n"
    );
    let typed = ["u16", "s16", "f16", "u32", "s32", "f32", "f16x2", "u64", "s64", "f64"];
    let mut registers: String = typed.iter().map(|ty| format!(".reg .{ty} %{ty}; ")).collect();
    registers += ".reg .pred %p<10>; .reg .b8 %c<10>; .reg .b16 %h<10>; .reg .b32 %r<10>; .reg .b64 %d<10>;";
    if (version, target) == mutate::NEWEST {
        registers += ".reg .b128 %q<10>;";
    }
    for (index, instruction) in instructions.iter().enumerate() {
        text += &format!(
            ".entry k{index}(.param .u64 argument) {{ {registers} .local .align 16 .b32 stack[8]; {instruction}; done: ret; }}\n"
        );
    }
    text
}

/// Why each instruction is refused. A judge may stop at its first complaint, so it is asked until it has none.
fn refused<'a>(header: Header, instructions: &[&'a str], judge: fn(&str) -> Refusals) -> BTreeMap<&'a str, String> {
    let (mut reasons, mut left) = (BTreeMap::new(), instructions.to_vec());
    while !left.is_empty() {
        let refusals = judge(&module(header, &left));
        if refusals.is_empty() {
            break;
        }
        let located: Vec<_> =
            refusals.iter().filter_map(|(line, why)| Some((*left.get(line.checked_sub(2)?)?, why.clone()))).collect();
        if !located.is_empty() {
            reasons.extend(located);
            left.retain(|instruction| !reasons.contains_key(instruction));
        } else if let [only] = left[..] {
            reasons.insert(only, refusals[0].1.clone());
            break;
        } else {
            left.chunks(left.len().div_ceil(2)).for_each(|half| reasons.extend(refused(header, half, judge)));
            break;
        }
    }
    reasons
}

#[test]
fn both_accept_every_seed() {
    let seeds: Vec<_> = mutate::seeds().collect();
    assert_eq!(refused(mutate::NEWEST, &seeds, judges::ptxas), BTreeMap::new());
    assert_eq!(refused(mutate::NEWEST, &seeds, judges::lint), BTreeMap::new());
}

#[test]
#[ignore = "slow"]
fn slow_lint_agrees_with_ptxas_on_mutants() {
    let mut mutator = Mutator::new(std::env::var("LINT_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let mut mutants = BTreeSet::new();
    while mutants.len() < MUTANTS {
        let (header, text) = mutator.mutant();
        if header != mutate::NEWEST || mutate::seeds().all(|seed| seed != text) {
            mutants.insert((header, text));
        }
    }
    let mutants = Vec::from_iter(mutants);
    let (mut invalid, mut false_alarms, mut missed) = (0, Vec::new(), Vec::new());
    for batch in mutants.chunk_by(|a, b| a.0 == b.0).flat_map(|same_header| same_header.chunks(200)) {
        let (header, texts) = (batch[0].0, Vec::from_iter(batch.iter().map(|(_, text)| text.as_str())));
        let (by_ptxas, by_lint) = (refused(header, &texts, judges::ptxas), refused(header, &texts, judges::lint));
        invalid += by_ptxas.len();
        for (ours, theirs, list) in [(&by_lint, &by_ptxas, &mut false_alarms), (&by_ptxas, &by_lint, &mut missed)] {
            let alone = ours.iter().filter(|(text, _)| !theirs.contains_key(*text));
            list.extend(alone.map(|(text, why)| format!("{header:?} {text}: {why}")));
        }
    }
    println!("{MUTANTS} mutants, {invalid} invalid; the lint missed {}:\n{}", missed.len(), missed.join("\n"));
    assert!((MUTANTS / 5..MUTANTS * 4 / 5).contains(&invalid), "{invalid} invalid mutants is a lopsided sample");
    assert!(false_alarms.is_empty(), "the lint refused valid instructions:\n{}", false_alarms.join("\n"));
    assert!(missed.len() * 100 <= MUTANTS, "the lint missed more than 1%");
}
