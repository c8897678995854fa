//! The kernels of `scripts/`, in vyre's IR.

use crate::bytes;
use anyhow::Result;
use vyre_foundation::ir::{
    BufferDecl,
    DataType::{self, F32, U32},
    Expr, Node, Program,
};
use vyre_script_benchmark::load;

const LANES: u32 = 512;

pub struct Case {
    pub program: Program,
    pub inputs: Vec<Vec<u8>>,
    pub gives_floats: bool,
}

fn at(buffer: &str) -> Expr {
    Expr::load(buffer, Expr::gid_x())
}

fn store(value: Expr) -> Node {
    Node::store("out", Expr::gid_x(), value)
}

fn buffers(inputs: usize, from: &DataType, to: DataType, len: u32) -> Vec<BufferDecl> {
    let reads =
        ["a", "b"].into_iter().zip(0..).take(inputs).map(|(name, slot)| BufferDecl::read(name, slot, from.clone()));
    reads.chain([BufferDecl::output("out", inputs as u32, to)]).map(|buffer| buffer.with_count(len)).collect()
}

pub fn workload(name: &str, len: u32) -> Option<Program> {
    let (h, n, var) = (|| Expr::var("h"), Expr::u32, |name: &str| Expr::var(name));
    let (ty, mut body, mut shared) = (if matches!(name, "add" | "gemm") { F32 } else { U32 }, Vec::new(), None);
    match name {
        "add" => body.push(store(Expr::add(at("a"), at("b")))),
        "hash" => {
            body.push(Node::let_bind("h", at("a")));
            for _ in 0..4 {
                body.push(Node::assign("h", Expr::bitxor(h(), Expr::shr(h(), n(15)))));
                body.push(Node::assign("h", Expr::add(Expr::mul(h(), n(0x2c1b_3c6d)), n(0x297a_2d39))));
            }
            body.push(store(h()));
        }
        "loop" => {
            let step = Node::assign("h", Expr::add(Expr::mul(h(), n(31)), var("j")));
            body.extend([
                Node::let_bind("h", at("b")),
                Node::loop_for("j", n(0), Expr::bitand(at("a"), n(63)), vec![step]),
                store(h()),
            ]);
        }
        "reduce" => {
            let tile = |offset| Expr::load("tile", Expr::add(Expr::local_x(), n(offset)));
            shared = Some(BufferDecl::workgroup("tile", 256, U32));
            body.extend([Node::store("tile", Expr::local_x(), at("a")), Node::barrier()]);
            for half in (0..8).rev().map(|step| 1 << step) {
                let fold = Node::store("tile", Expr::local_x(), Expr::add(tile(0), tile(half)));
                body.extend([Node::if_then(Expr::lt(Expr::local_x(), n(half)), vec![fold]), Node::barrier()]);
            }
            body.push(store(Expr::load("tile", n(0))));
        }
        "gemm" => {
            let a = Expr::load("a", Expr::add(Expr::mul(var("row"), n(64)), var("k")));
            let b = Expr::load("b", Expr::add(Expr::mul(var("k"), n(64)), var("column")));
            body.extend([
                Node::let_bind("row", Expr::div(Expr::gid_x(), n(64))),
                Node::let_bind("column", Expr::rem(Expr::gid_x(), n(64))),
            ]);
            let step = Node::assign("h", Expr::add(h(), Expr::mul(a, b)));
            body.extend([
                Node::let_bind("h", Expr::f32(0.0)),
                Node::loop_for("k", n(0), n(64), vec![step]),
                store(h()),
            ]);
        }
        _ => return None,
    }
    Some(Program::wrapped(buffers(2, &ty, ty.clone(), len).into_iter().chain(shared).collect(), [256, 1, 1], body))
}

fn case(inputs: &[&Vec<u32>], from: DataType, to: DataType, value: Expr) -> Case {
    let body = vec![Node::if_then(Expr::lt(Expr::gid_x(), Expr::u32(LANES)), vec![store(value)])];
    let (gives_floats, buffers) = (to == F32, buffers(inputs.len(), &from, to, LANES));
    Case {
        program: Program::wrapped(buffers, [128, 1, 1], body),
        inputs: inputs.iter().map(|input| bytes(input)).collect(),
        gives_floats,
    }
}

/// On the inputs that `corpora.rhai` saved.
pub fn matrix() -> Result<Vec<Case>> {
    let corpora = ["left", "right", "divisor", "unary", "root", "classes", "first", "second"]
        .map(|name| load(format!("{name}.npy")));
    let [left, right, divisor, unary, root, classes, first, second] =
        &corpora.into_iter().collect::<Result<Vec<_>>>()?[..]
    else {
        unreachable!()
    };
    let word = |truth| Expr::select(truth, Expr::u32(1), Expr::u32(0));
    let mut cases = vec![
        case(&[left, divisor], F32, F32, Expr::div(at("a"), at("b"))),
        case(&[root], F32, F32, Expr::sqrt(at("a"))),
    ];
    cases.extend(
        [Expr::add, Expr::sub, Expr::mul, Expr::min, Expr::max]
            .map(|op| case(&[left, right], F32, F32, op(at("a"), at("b")))),
    );
    cases.extend(
        [Expr::negate, Expr::abs, Expr::reciprocal, Expr::floor, Expr::ceil, Expr::trunc]
            .map(|op| case(&[unary], F32, F32, op(at("a")))),
    );
    cases.extend([Expr::is_nan, Expr::is_inf, Expr::is_finite].map(|op| case(&[classes], F32, U32, word(op(at("a"))))));
    cases.extend(
        [Expr::eq, Expr::ne, Expr::lt, Expr::le, Expr::gt, Expr::ge]
            .map(|op| case(&[first, second], F32, U32, word(op(at("a"), at("b"))))),
    );
    Ok(cases)
}

pub fn distinct(count: u32) -> impl Iterator<Item = Case> {
    let input: Vec<u32> = (0..LANES).collect();
    (0..count)
        .map(move |k| case(&[&input], U32, U32, Expr::add(Expr::mul(at("a"), Expr::u32(2 * k + 3)), Expr::u32(k))))
}
