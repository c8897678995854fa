//! Derives the enums `Opcode` and `Modifier` from the table of PTX instructions, so that a row is all that a new one needs.

use std::{collections::BTreeSet, error::Error, fs, path::Path};

const TABLE: &str = "src/ptx/isa/table";

pub fn write(out: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={TABLE}");
    let chapters = fs::read_dir(TABLE)?.map(|file| fs::read_to_string(file?.path())).collect::<Result<Vec<_>, _>>()?;
    let (mut opcodes, mut modifiers) = (BTreeSet::new(), BTreeSet::new());
    let rows = chapters.iter().flat_map(|chapter| chapter.lines()).filter(|line| !line.starts_with(['#', '[']));
    for (head, rest) in rows.filter_map(|row| row.split_once(' ')) {
        opcodes.extend(head.split(',').filter(|name| !name.starts_with('$')));
        let words = rest.split(" :").take(1).flat_map(|slots| slots.split([' ', '|', '?', '!', '=']));
        let names = words.flat_map(|word| word.split('@').next());
        modifiers.extend(names.filter(|name| name.starts_with(char::is_alphanumeric)));
    }
    let code = declare("Opcode", &opcodes) + &declare("Modifier", &modifiers);
    Ok(fs::write(out.join("words.rs"), code)?)
}

/// `L2::cache_hint` becomes `L2CacheHint`, and `2d` becomes `Dim2d`.
fn declare(name: &str, words: &BTreeSet<&str>) -> String {
    let variant = |word: &&str| {
        let parts = word.split([':', '_']).filter(|part| !part.is_empty());
        let camel = String::from_iter(parts.map(|part| part[..1].to_uppercase() + &part[1..]));
        let prefix = if word.starts_with(char::is_numeric) { "Dim" } else { "" };
        format!("    #[strum(serialize = {word:?})] {prefix}{camel},\n")
    };
    format!(
        "#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]\n\
         #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]\n\
         pub enum {name} {{\n    #[default] Unknown,\n{}}}\n",
        String::from_iter(words.iter().map(variant))
    )
}
