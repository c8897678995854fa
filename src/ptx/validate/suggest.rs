//! Explains modifiers that fit no form, by looking for the one change that makes them fit.

use super::{instruction::Spelling, report::Checked};
use crate::{
    finding::Finding,
    ptx::{
        invalid,
        isa::{Modifier, Type, form::Forms},
    },
};

fn type_named(word: &str) -> Option<Type> {
    word.parse().ok()
}

/// No valid instruction has this many modifiers, so there is nothing to search for beyond it.
const MOST_MODIFIERS: usize = 16;

enum Edit<'a> {
    Replace(usize, &'a str),
    Remove(usize),
    Insert(usize, &'a str),
}

/// `attempt` checks the same operands under other modifiers, and gives `None` if those fit no form either.
pub fn explain(written: Spelling, opcode: &Forms, attempt: impl Fn(Spelling) -> Option<Checked>) -> Finding {
    let repairs = edits(written.modifiers, &opcode.vocabulary).filter_map(|edit| {
        let modifiers = edit.applied_to(written.modifiers);
        let operands_fit = attempt(Spelling { modifiers: &modifiers, ..written })?.is_ok();
        Some(((!operands_fit, edit.cost(written.modifiers)), edit, modifiers))
    });
    let Some((_, edit, modifiers)) = repairs.min_by_key(|(rank, ..)| *rank) else {
        let name = written.opcode;
        let message = match written.modifiers.iter().find(|word| opcode.word(word).bit == 0) {
            Some(word) => format!("{written} is not valid: `{name}` has no `.{word}`"),
            None => format!("{written} is not valid: no form of `{name}` has these modifiers"),
        };
        return invalid(message, format!("Look up the forms of `{name}` in the PTX ISA."));
    };
    let reason = match edit {
        Edit::Insert(_, word) => format!("it lacks {}", kind(word)),
        Edit::Replace(index, _) | Edit::Remove(index) => match written.modifiers[index] {
            word if opcode.word(word).bit == 0 => format!("`{}` has no `.{word}`", written.opcode),
            word => format!("`.{word}` does not go with the rest"),
        },
    };
    let repaired = Spelling { modifiers: &modifiers, ..written };
    invalid(format!("{written} is not valid: {reason}"), format!("The nearest valid form is {repaired}."))
}

fn edits<'a>(modifiers: &[&str], vocabulary: &'a [&'a str]) -> impl Iterator<Item = Edit<'a>> {
    let length = if modifiers.len() > MOST_MODIFIERS { 0 } else { modifiers.len() };
    // Types go last by custom, and the other modifiers just before them.
    let types_start = modifiers[..length].iter().position(|word| type_named(word).is_some()).unwrap_or(length);
    let with_word = vocabulary.iter().flat_map(move |&word| {
        let place = if type_named(word).is_some() { length } else { types_start };
        (0..length).map(move |index| Edit::Replace(index, word)).chain([Edit::Insert(place, word)])
    });
    (0..length).map(Edit::Remove).chain(with_word)
}

fn kind(word: &str) -> &'static str {
    match word {
        "rn" | "rz" | "rm" | "rp" | "rni" | "rzi" | "rmi" | "rpi" | "rna" => "a rounding mode",
        _ if type_named(word).is_some() => "a type",
        _ if word.parse().ok().and_then(Modifier::space).is_some() => "a state space",
        _ => "a modifier",
    }
}

impl<'a> Edit<'a> {
    fn applied_to(&self, modifiers: &[&'a str]) -> Vec<&'a str> {
        let mut modifiers = modifiers.to_vec();
        match *self {
            Self::Replace(index, word) => modifiers[index] = word,
            Self::Remove(index) => drop(modifiers.remove(index)),
            Self::Insert(index, word) => modifiers.insert(index, word),
        }
        modifiers
    }

    /// Lower for a change that is likelier to keep what the author meant.
    fn cost(&self, modifiers: &[&str]) -> u8 {
        match *self {
            // The low half of a product is what other languages give.
            Self::Insert(_, "lo") => 0,
            Self::Remove(index) if type_named(modifiers[index]).is_some() => 5,
            Self::Insert(..) | Self::Remove(_) => 2,
            Self::Replace(index, new) => match (type_named(modifiers[index]), type_named(new)) {
                (Some(old), Some(new)) if new == old.untyped() => 3,
                (Some(old), Some(new)) if old.bits() == new.bits() => 4,
                (None, None) if strsim::osa_distance(modifiers[index], new) == 1 && new.len() > 2 => 1,
                _ if kind(modifiers[index]) == kind(new) => 6,
                _ => 7,
            },
        }
    }
}
