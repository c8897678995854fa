//! Kernels and variables by the names that they have in C++.

use super::{Error, Result};
use crate::base::{regex, similar_names};
use cpp_demangle::{DemangleOptions, Symbol};
use itertools::Itertools;

const MAX_NAMES_SHOWN: usize = 8;
const LONGEST_NAME_SHOWN: usize = 80;

/// The names of the kernels in PTX that a compiler wrote.
pub(super) fn entries(ptx: &str) -> Vec<&str> {
    // A kernel may be declared before it is defined.
    ptx.lines().filter_map(|line| line.split_once(".entry ")?.1.split('(').next()).sorted().dedup().collect()
}

/// As a programmer writes it: `tile<float, 256>`.
pub fn readable(symbol: &str) -> String {
    demangled(symbol, &DemangleOptions::new().no_params().no_return_type())
}

/// The same with the types of its parameters, which tell overloads apart.
fn with_parameters(symbol: &str) -> String {
    demangled(symbol, &DemangleOptions::new().no_return_type())
}

/// The types of a kernel's parameters. `None` if its symbol does not tell them.
pub fn parameter_types(symbol: &str) -> Option<Vec<String>> {
    Some(parameter_list(with_parameters(symbol).strip_prefix(&readable(symbol)).filter(|rest| rest.starts_with('('))?))
}

/// The items between the parenthesis that the text starts with and the one that closes it.
pub(super) fn parameter_list(text: &str) -> Vec<String> {
    let (mut items, mut start, mut depth) = (Vec::new(), 1, 0);
    for (offset, c) in text.char_indices() {
        depth += i32::from("([<".contains(c)) - i32::from(")]>".contains(c));
        if depth == 0 || depth == 1 && c == ',' {
            items.push(text.get(start..offset).unwrap_or_default().split_whitespace().join(" "));
            start = offset + 1;
        }
        if depth == 0 {
            break;
        }
    }
    items.retain(|item| !item.is_empty() && item != "void");
    items
}

fn demangled(symbol: &str, options: &DemangleOptions) -> String {
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle_with_options(options).ok()).map_or_else(|| symbol.into(), |it| plain(&it))
}

/// Without what only a demangler writes: anonymous namespaces, and the cast before a constant.
fn plain(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "").replace("(bool)1", "true").replace("(bool)0", "false");
    regex!(r"^_INTERNAL_.*?::|\([^()]*\)([\d-])").replace_all(&name, "$1").replace(" >", ">")
}

/// What two spellings of one name have in common.
fn comparable(name: &str) -> String {
    let name = plain(name.trim_start_matches("::"));
    let name = regex!(r"\b(half|nv_bfloat16)\b").replace_all(&name, "__$1");
    regex!(r"\b(\d\w*?)[uUlL]+\b|\s").replace_all(&name, "$1").replace("unsignedint", "unsigned")
}

/// The indices of the symbols that `wanted` can mean. A template's bare name means each of its instances.
pub(super) fn matching(wanted: &str, symbols: &[&str]) -> Vec<usize> {
    if let Some(index) = symbols.iter().position(|&symbol| symbol == wanted) {
        return vec![index];
    }
    let wanted = comparable(wanted);
    let spellings: [fn(&str) -> String; 3] =
        [readable, with_parameters, |symbol| readable(symbol).split('<').next().unwrap_or_default().into()];
    let found = spellings.iter().map(|spell| {
        (0..symbols.len()).filter(|&index| comparable(&spell(symbols[index])) == wanted).collect::<Vec<_>>()
    });
    found.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

/// The index of the one symbol that `wanted` means. `what` is "kernel" or "variable".
pub fn find(what: &str, wanted: &str, symbols: &[&str]) -> Result<usize> {
    match matching(wanted, symbols)[..] {
        [index] => Ok(index),
        [] if symbols.is_empty() => {
            Err(Error::mistake(format!("the file has no {what} at all"), "check the file's name"))
        }
        [] => Err(Error::mistake(format!("the file has no {what} named `{wanted}`"), hint(wanted, distinct(symbols)))),
        ref several => {
            let meant: Vec<&str> = several.iter().map(|&index| symbols[index]).collect();
            let message = format!("`{wanted}` is overloaded: {} {what}s have that name", meant.len());
            Err(Error::mistake(message, hint(wanted, distinct(&meant))))
        }
    }
}

/// The shortest name that finds each.
pub(super) fn distinct(symbols: &[&str]) -> Vec<String> {
    let names: Vec<String> = symbols.iter().map(|symbol| readable(symbol)).collect();
    let is_shared = |name: &String| names.iter().filter(|other| *other == name).count() > 1;
    let spell = |(name, symbol): (&String, &&str)| if is_shared(name) { with_parameters(symbol) } else { name.clone() };
    names.iter().zip(symbols).map(spell).collect()
}

/// A fix that lists the few names nearest to `wanted`.
pub(super) fn hint(wanted: &str, names: Vec<String>) -> String {
    // Long template arguments must not put a name last, so they only break ties.
    let templates = similar_names(bare(wanted), names.iter().map(|name| bare(name)), usize::MAX);
    let mut names = similar_names(wanted, names.iter().map(String::as_str), usize::MAX);
    names.sort_by_cached_key(|name| templates.iter().position(|&template| template == bare(name)));
    let shown: Vec<String> = names.iter().take(MAX_NAMES_SHOWN).map(|name| shortened(name)).collect();
    match names.len() - shown.len() {
        0 => format!("use one of: {}", shown.join(", ")),
        more => format!("use one of: {}, or of {more} more", shown.join(", ")),
    }
}

/// Without template arguments and parameters.
pub fn bare(name: &str) -> &str {
    name.split(['<', '(']).next().unwrap_or_default()
}

/// Of a symbol, without its namespaces too.
pub fn last_name(symbol: &str) -> String {
    bare(&readable(symbol)).rsplit("::").next().unwrap_or_default().into()
}

/// A template's name can be kilobytes long.
pub fn shortened(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME_SHOWN) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYMBOLS: [&str; 6] = [
        "_Z3tplILj256EEvPf",
        "_Z3tplILj64EEvPf",
        "_ZN36_GLOBAL__N__db952f0a_4_d_cu_089f60d44onlyI6__halfLb1EEEvPT_",
        "_Z3twoPf",
        "_Z3twoPi",
        "plain",
    ];

    #[test]
    fn a_kernel_is_found_as_a_programmer_spells_it() {
        let found = |name| matching(name, &SYMBOLS);
        for name in ["tpl<256>", "tpl<256u>", "tpl< 256 >", "tpl<(unsigned int)256>", "::tpl<256>", SYMBOLS[0]] {
            assert_eq!(found(name), [0], "{name}");
        }
        assert_eq!(
            [found("only<half, true>"), found("only"), found("two(int *)"), found("plain")],
            [[2], [2], [4], [5]]
        );
        assert_eq!([found("tpl"), found("two")], [[0, 1], [3, 4]]);
        assert!(["tpl<25>", "only<half, false>", "tw"].into_iter().all(|name| found(name).is_empty()));
    }

    #[test]
    fn each_listed_name_finds_its_own_kernel() {
        for (index, name) in distinct(&SYMBOLS).iter().enumerate() {
            assert_eq!(matching(name, &SYMBOLS), [index], "{name}");
        }
    }

    #[test]
    fn a_hint_is_short_and_begins_with_the_nearest_name() {
        let names = (0..500).map(|index| format!("other{index}<{}>", "x".repeat(900))).chain(["scale".into()]);
        let hint = hint("scael", names.collect());
        assert!(hint.starts_with("use one of: scale, ") && hint.ends_with("493 more") && hint.len() < 700, "{hint}");
    }

    #[test]
    fn a_hint_finds_a_template_behind_its_arguments() {
        let names = ["add", "gemm<float, 128, 128>", "gemm<float, 256, 128>"].map(String::from);
        let hint = hint("gmem<float, 256, 128>", names.to_vec());
        assert_eq!(hint, "use one of: gemm<float, 256, 128>, gemm<float, 128, 128>, add");
        assert!(super::hint("gmem", names.to_vec()).ends_with(", add"));
    }
}
