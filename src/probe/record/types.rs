//! The names and the types of a kernel's parameters, as far as its symbol and its source tell them.
//!
//! They only make a recorded test easier to read: it is given the same bytes whatever they are.

use crate::{
    base::regex,
    data::Type,
    frontend::{cuda::parameters, symbols},
    standin::Recorded,
};
use itertools::Itertools;

/// The first that fits counts. A vector such as `float4` goes as its element.
#[rustfmt::skip]
const SPELLINGS: [(&str, Type); 16] = [
    ("bfloat16", Type::BF16), ("half", Type::F16), ("double", Type::F64), ("float", Type::F32), ("bool", Type::U8),
    ("uint8", Type::U8), ("int8", Type::I8), ("uint16", Type::U16), ("int16", Type::I16), ("uint64", Type::U64),
    ("size_t", Type::U64), ("int64", Type::I64), ("char", Type::I8), ("short", Type::I16), ("long", Type::I64),
    ("int", Type::I32),
];

pub(super) struct Parameter {
    pub name: String,
    /// Of the value, or of what it points to.
    pub ty: Option<Type>,
}

pub(super) fn of(launch: &Recorded) -> Vec<Parameter> {
    let (count, kernel) = (launch.arguments.len(), symbols::last_name(&launch.symbol));
    let mut overloads = launch.definition.iter().flat_map(|at| parameters(&at.source.text, &kernel));
    let declared = overloads.rfind(|it| it.len() == count).unwrap_or_default();
    let split = |declaration: &String| {
        let parts = regex!(r"^(.*[\s*&])([A-Za-z]\w*)\s*(\[.*\])?\s*(=.*)?$").captures(declaration)?;
        Some((parts[1].to_owned(), parts[2].to_owned()))
    };
    let declared =
        declared.iter().map(split).collect::<Option<Vec<_>>>().filter(|all| all.iter().map(|it| &it.1).all_unique());
    let types = symbols::parameter_types(&launch.symbol).filter(|it| it.len() == count);
    let parameter = |index: usize| {
        let declared = declared.as_ref().and_then(|all| all.get(index));
        let spelling = types.as_ref().map(|all| &all[index]).or(declared.map(|it| &it.0));
        Parameter {
            name: declared.map_or(format!("arg{index}"), |it| it.1.clone()),
            ty: spelling.and_then(|it| number(it)),
        }
    };
    (0..count).map(parameter).collect()
}

fn number(spelling: &str) -> Option<Type> {
    let is_unsigned = regex!(r"\bu(nsigned|int|char|short|long)").is_match(spelling);
    let words = regex!(r"\w+").find_iter(spelling).map(|it| it.as_str()).collect_vec();
    let is_named = |name: &str| {
        words.iter().any(|word| {
            word.trim_start_matches("__nv").trim_start_matches(['_', 'u']).starts_with(name.trim_start_matches('u'))
        })
    };
    let ty =
        SPELLINGS.iter().find(|(name, _)| is_named(name) && (is_unsigned || !name.starts_with('u'))).map(|it| it.1);
    let ty = ty.or(is_unsigned.then_some(Type::U32)).filter(|_| !spelling.contains('<'))?;
    Some(if is_unsigned { ty.unsigned() } else { ty })
}

#[cfg(test)]
mod tests {
    use super::*;
    use Type::*;

    #[test]
    fn a_number_is_known_by_its_spelling_in_a_symbol_or_in_the_source() {
        let spellings = [
            "float const*",
            "const __half* __restrict__",
            "unsigned",
            "unsigned long long",
            "uint8_t*",
            "int64_t",
            "uint4*",
            "__nv_bfloat16*",
        ];
        assert_eq!(spellings.map(number), [F32, F16, U32, U64, U8, I64, U32, BF16].map(Some));
        assert_eq!(["Point*", "void*", "Pair<float>"].map(number), [None; 3]);
    }
}
