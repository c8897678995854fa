//! What the bridge tells of vyre. `docs/guides/vyre.md` gives the source of each rule.

use crate::{
    error::{Error, Result},
    protocol::{Hello, Route, Statement, VERSION},
};
use serde_json::json;
use std::collections::BTreeSet;
use vyre_foundation::fp_parity::BACKEND_TRANSCENDENTAL_ULP_BUDGET;

/// Operations that both vyre's reference and its PTX have, and their types.
const OPERATIONS: [(&str, &str); 9] = [
    ("load store param copy set select cast eq ne shared_array", "u32 i32 f32 bool"),
    ("add sub mul div min max lt le gt ge", "u32 i32 f32"),
    ("rem popcount clz ctz reverse_bits bitcast", "u32 i32"),
    ("and or xor not", "u32 i32 bool"),
    ("neg shuffle warp_sum warp_product warp_min warp_max", "u32 f32"),
    (
        "shl shr abs_diff mul_high saturating_add saturating_sub saturating_mul rotate_left rotate_right warp_and warp_or \
         warp_xor gid lid group_id group_size group_count lane_id atomic_add atomic_min atomic_max atomic_and atomic_or \
         atomic_xor atomic_exchange atomic_compare_exchange",
        "u32",
    ),
    ("abs is_nan is_inf is_finite floor ceil trunc round fma sqrt recip rsqrt exp exp2 log log2 sin cos tanh", "f32"),
    ("ballot", "bool"),
    ("if loop break barrier grid_barrier", ""),
];

/// The operations of `block` that are not among those, each with its type. vyre's refusals do not always name theirs.
pub fn undeclared(block: &[Statement], found: &mut BTreeSet<String>) {
    for Statement { op, args, result, blocks, .. } in block {
        let operand = if op == "shuffle" { args.first() } else { args.last() };
        let types =
            operand.filter(|_| op != "load").into_iter().chain(result.iter().filter(|_| op == "load" || op == "cast"));
        for ty in types.filter(|_| blocks.is_empty()).map(|it| &it.ty) {
            let has = |words: &str, word: &str| words.split_whitespace().any(|it| it == word);
            if !OPERATIONS.iter().any(|(ops, types)| has(ops, op) && has(types, ty)) && !has("load store copy set", op)
            {
                found.insert(format!("`{op}` on {ty}"));
            }
        }
        blocks.iter().for_each(|inner| undeclared(inner, found));
    }
}

pub fn hello() -> Result<Hello> {
    let rules = json!([
        { "name": "subnormals", "kind": "flush-subnormals" },
        { "name": "bounds", "kind": "robust-access" },
        { "name": "x % 0", "kind": "definition", "op": "rem", "types": ["u32", "u64"],
          "gives": ["select", ["eq", "b", 0], 0, ["rem", "a", "b"]] },
        { "name": "sign of -0", "kind": "definition", "op": "sign", "types": ["f32"],
          "gives": ["select", ["eq", "a", 0], 0, ["sign", "a"]] },
        { "name": "transcendentals", "kind": "accuracy", "ulp": BACKEND_TRANSCENDENTAL_ULP_BUDGET,
          "ops": ["exp", "exp2", "log", "log2", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"] },
    ]);
    let words = |text: &'static str| text.split_whitespace().map(String::from);
    let operations = OPERATIONS.iter().flat_map(|(ops, types)| words(ops).map(|op| (op, words(types).collect())));
    Ok(Hello {
        protocol: VERSION,
        name: "vyre".into(),
        paths: vec![Route::Reference, Route::Ptx, Route::Direct, Route::Compiled, Route::Resident],
        rules: serde_json::from_value(rules).map_err(Error::of_vyre)?,
        operations: Some(operations.collect()),
    })
}
