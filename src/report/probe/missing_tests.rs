//! Tests that reach the operations which the suites do not.

use crate::{
    data::Type,
    ir::WarpOp,
    probe::coverage::{Form, Operation},
    report::{results::group, words::list},
};
use itertools::Itertools;

/// The matrix that tests a form, as `c.op` in `c.type`.
struct Template {
    title: &'static str,
    /// The form's value on the axis `op`.
    op: String,
    body: String,
}

fn test_template(form: Form) -> Template {
    let name = format!("\"{form}\"");
    let of_edges = |closure: &str| format!("check(elementwise({closure}, [corpus::edges(c.type)]));");
    let of_warps =
        |call: &str| format!("check(elementwise(|x| Fn(c.op).call({call}), [corpus::patterns(c.type, 128)]));");
    let (title, op, body) = match form {
        Form::Table(op) => {
            let arity = op.info().arity;
            let body = format!("check(elementwise(c.op, corpus::combinations(corpus::edges(c.type), {arity})));");
            (["unary", "binary", "ternary"][arity - 1], name, body)
        }
        Form::Select => {
            let operands = "[BOOL, c.type, c.type].map(|T| corpus::patterns(T, 128))";
            ("select", name, format!("check(elementwise(c.op, {operands}));"))
        }
        Form::Cast(to) => ("cast", to.constant_name(), of_edges("|x| cast(x, c.op)")),
        Form::Bitcast(to) => ("bitcast", to.constant_name(), of_edges("|x| bitcast(x, c.op)")),
        Form::Warp(WarpOp::Ballot | WarpOp::Reduce(_)) => ("warp", name, of_warps("x")),
        Form::Warp(WarpOp::Shuffle(_)) => ("shuffle", name, of_warps("x, 3")),
        Form::Atomic(op) => {
            let operands = ["", ", x[127 - i]", ", x[i - i % 2], x[127 - i]"][op.arity()];
            let body = format!(
                r#"let k = kernel(c.op, #{{ workgroup: 128 }}, || {{
        let x = input("x", c.type, 128);
        let cells = inout("cells", c.type, 128);
        let old = output("old", c.type, 128);
        let i = gid();
        old[i] = Fn(c.op).call(cells, i{operands});
    }});
    let x = random(c.type, 128, 1, 100);
    check(launch(k, #{{ x: x, cells: x }}));"#
            );
            (["atomic load", "atomic update", "atomic comparison"][op.arity()], name, body)
        }
        Form::Mma => {
            let body = r#"let k = kernel(c.op, #{ workgroup: 32 }, || {
        let x = tile(input("x", c.type, 256), 0, 16);
        mma(tile(inout("sums", F32, 256), 0, 16), x, x);
    });
    check(launch(k, #{ x: tabulate(c.type, 256, |i| i % 7), sums: zeros(F32, 256) }, #{ grid: 1 }));"#;
            ("mma", name, body.into())
        }
    };
    Template { title, op, body }
}

/// A script. Types that lack the same operations share a matrix.
pub(super) fn script(gaps: &[Operation]) -> String {
    let tests = gaps.iter().map(|gap| (gap.ty, test_template(gap.form)));
    let by_type = group(tests, |(ty, test)| (*ty, test.title));
    let ops = |tests: &[(Type, Template)]| list(tests.iter().map(|(_, test)| &test.op));
    let text = |matrix: Vec<Vec<(Type, Template)>>| {
        let ((_, Template { title, body, .. }), ops) = (&matrix[0][0], ops(&matrix[0]));
        let types = list(matrix.iter().map(|tests| tests[0].0.constant_name()));
        let head = format!("matrix(\"{title}\", #{{ type: [{types}], op: [{ops}] }}, |c| {{");
        let wrapping = textwrap::Options::new(120).subsequent_indent("        ").break_words(false);
        format!("{}\n    {body}\n}});\n", textwrap::fill(&head, wrapping))
    };
    let matrices = group(by_type.into_iter(), |tests| (tests[0].1.title, ops(tests)));
    matrices.into_iter().map(text).join("\n")
}
