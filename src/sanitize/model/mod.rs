//! The memory model as a plain vector-clock checker, and random programs on which the real one must agree with it.
//!
//! `cargo test sanitize::model` tries a few thousand. `MODEL_PROGRAMS=1000000` asks for more, and
//! `MODEL_FIRST_SEED` says where to start.

mod checker;
mod program;
mod replay;

use crate::data::Rng;
use program::Program;
use std::collections::BTreeMap;

/// For each pair of sites that race, in ascending order, whether that is only a warning.
type Races = BTreeMap<[u32; 2], bool>;

fn note(races: &mut Races, a: super::Site, b: super::Site, is_warning: bool) {
    *races.entry([a.0.min(b.0), a.0.max(b.0)]).or_insert(true) &= is_warning;
}

/// Stands for the write that an asynchronous operation lacks a proxy fence after.
const UNFENCED: u32 = u32::MAX;

fn note_unfenced(races: &mut Races, op: super::Site) {
    races.insert([op.0, UNFENCED], false);
}

#[test]
fn the_shadow_finds_the_races_that_plain_vector_clocks_do() {
    let count: u64 = std::env::var("MODEL_PROGRAMS").map_or(6000, |count| count.parse().unwrap());
    let (mut kinds, mut disagreements) = (BTreeMap::<&str, u64>::new(), 0);
    let first: u64 = std::env::var("MODEL_FIRST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + count {
        let program = Program::random(&mut Rng::new(seed));
        let (mut stated, mut found) = (checker::check(&program), replay::races(&program));
        // Where writes race, none of them is the last.
        if stated.races.iter().any(|(pair, is_warning)| pair[1] != UNFENCED && !is_warning) {
            [&mut stated.races, &mut found].into_iter().for_each(|races| races.retain(|pair, _| pair[1] != UNFENCED));
        }
        let has_error = |races: &Races| races.values().any(|is_warning| !is_warning);
        let agree = match stated.has_long_list {
            // After a first race, the two may differ in which accesses an operation's write stands for.
            _ if stated.has_op_write && has_error(&stated.races) => has_error(&found),
            // The shadow looks at only some of a long list, so it may name fewer pairs.
            true => {
                has_error(&found) == has_error(&stated.races)
                    && found.is_empty() == stated.races.is_empty()
                    && found.keys().all(|pair| stated.races.contains_key(pair))
            }
            false => found == stated.races,
        };
        if !agree {
            println!("seed {seed}: the model has {:?} and the shadow {found:?} in\n{program}", stated.races);
            disagreements += 1;
        }
        let kind = match (has_error(&found), found.is_empty()) {
            _ if found.keys().any(|pair| pair[1] == UNFENCED) => "lacks a proxy fence",
            (true, _) => "racy",
            (_, false) => "only warnings",
            _ if stated.has_synchronized => "clean by synchronization",
            _ => "clean",
        };
        *kinds.entry(kind).or_default() += 1;
        *kinds.entry("with a long list").or_default() += u64::from(stated.has_long_list);
    }
    println!("{kinds:?}");
    assert_eq!(disagreements, 0);
    for (kind, least_share) in
        [("racy", 5), ("clean by synchronization", 10), ("only warnings", 300), ("lacks a proxy fence", 300)]
    {
        assert!(kinds[kind] * least_share > count, "{kinds:?} leaves `{kind}` almost untested");
    }
}
