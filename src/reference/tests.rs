//! Small programs with known answers, and for each finding a faulty program beside its correct twin.

use super::run;
use crate::{
    base::Source,
    data::{Tensor, Type},
    finding::Kind,
    ir::*,
    lanes::Space,
    sanitize::{Allocation, Arg, Buffer, Deadline, End, Launch, Outcome},
};
use std::time::Duration;

const OUT: Memory = Memory::Buffer(0);

/// Runs what `write` builds from the thread's global index. Gives `out`, which starts as a u32 zero for each thread.
fn launch(groups: u32, threads: u32, write: impl FnOnce(&mut Editor, Operand)) -> Result<Vec<u64>, Kind> {
    let (at, len) = (Source::new("test", "").at(1, 0), (groups * threads) as usize);
    let mut editor = Editor::new(Signature { name: "k".into(), workgroup: [threads, 1, 1], params: Vec::new(), at });
    editor.declare("out", Role::Inout, Type::U32, len);
    let index = editor.define(Expr::Position(Position::Gid, 0));
    write(&mut editor, index);
    let program = editor.finish().unwrap();
    let launch = Launch {
        signature: &program.signature,
        grid: [groups, 1, 1],
        args: &[Arg::Buffer(0)],
        allocations: &[Allocation::new("out".into(), 4, true)],
        cluster: [1; 3],
        overlap: Default::default(),
        sample: None,
        deadline: Deadline::after(Duration::from_secs(60)),
        options: Default::default(),
    };
    let mut buffers = [Buffer::defined(vec![0; 4 * len].into())];
    let Outcome { findings, end, .. } = run(&program, &launch, &mut buffers);
    let last = if let End::Stopped(finding) = end { Some(finding) } else { None };
    findings.into_iter().chain(last).next().map_or(Ok(()), |finding| Err(finding.kind()))?;
    Ok(Tensor::from_bytes(Type::U32, buffers[0].data().clone()).unwrap().iter().map(|lane| lane.bits).collect())
}

/// Each thread stores what `compute` gives.
fn map(threads: u32, compute: impl FnOnce(&mut Editor, Operand) -> Operand) -> Result<Vec<u64>, Kind> {
    launch(1, threads, |editor, index| {
        let value = compute(editor, index);
        store(editor, OUT, index, value);
    })
}

fn store(editor: &mut Editor, memory: Memory, index: Operand, value: Operand) {
    editor.push(Action::Store(Element { memory, index }, value));
}

fn load(editor: &mut Editor, memory: Memory, index: Operand) -> Operand {
    editor.define(Expr::Load(Element { memory, index }))
}

fn with(editor: &mut Editor, value: Operand, op: Op, constant: usize) -> Operand {
    editor.op(op, [value, Operand::word(constant)])
}

fn atomic(editor: &mut Editor, op: AtomicOp, index: usize, operands: &[Operand]) -> Operand {
    editor.define(Expr::Atomic(op, Element { memory: OUT, index: Operand::word(index) }, operands.into()))
}

fn warp(editor: &mut Editor, name: &str, operands: &[Operand]) -> Operand {
    let (_, op) = WarpOp::ALL.into_iter().find(|(known, _)| *known == name).unwrap();
    editor.define(Expr::Warp(op, operands.into()))
}

fn shared_array(editor: &mut Editor, len: usize) -> Memory {
    editor.program.arrays.push(Array { space: Space::Shared, name: None, ty: Type::U32, len, span: Span(0) });
    Memory::Array(0)
}

#[test]
fn operations_are_defined_at_their_edges() {
    let int = |value: i32| Operand::of(Type::I32, value as u64);
    let float = |value: f32| Operand::of(Type::F32, value.to_bits().into());
    for (expr, bits) in [
        (Expr::Op(Op::Div, vec![int(7), int(0)]), 0xffff_ffff),
        (Expr::Op(Op::Div, vec![int(i32::MIN), int(-1)]), 0x8000_0000),
        (Expr::Op(Op::Shr, vec![int(-8), int(33)]), 0xffff_fffc),
        (Expr::Op(Op::Min, vec![float(0.0), float(-0.0)]), 0x8000_0000),
        (Expr::Op(Op::Max, vec![float(f32::NAN), float(1.0)]), 0x3f80_0000),
        // (1 + 2^-12)^2 - 1 keeps its 2^-24 only if the product is not rounded.
        (Expr::Op(Op::Fma, vec![float(1.0 + 1.0 / 4096.0), float(1.0 + 1.0 / 4096.0), float(-1.0)]), 0x3a00_0400),
        (Expr::Cast(float(3e9), Type::I32), 0x7fff_ffff),
        (Expr::Cast(float(f32::NAN), Type::I32), 0),
    ] {
        let found = map(1, |editor, _| {
            let value = editor.define(expr.clone());
            editor.define(Expr::Bitcast(value, Type::U32))
        });
        assert_eq!(found, Ok(vec![bits]), "{expr:?}");
    }
}

#[test]
fn subnormals_are_flushed_only_under_ftz() {
    let double_the_least = |ftz| {
        map(1, |editor, _| {
            editor.program.ftz = ftz;
            let sum = editor.op(Op::Add, [Operand::of(Type::F32, 1); 2]);
            editor.define(Expr::Bitcast(sum, Type::U32))
        })
    };
    assert_eq!([false, true].map(double_the_least), [Ok(vec![2]), Ok(vec![0])]);
}

#[test]
fn threads_leave_a_loop_one_by_one_and_reconverge() {
    let sums = map(6, |editor, index| {
        let [sum, counter] = [0; 2].map(|zero| editor.variable(Expr::Copy(Operand::word(zero))));
        let body = editor.nested(|editor| {
            let is_done = editor.op(Op::Ge, [Operand::Value(counter), index]);
            editor.when(is_done, |editor| editor.push(Action::Break));
            let next = with(editor, Operand::Value(counter), Op::Add, 1);
            let total = editor.op(Op::Add, [Operand::Value(sum), next]);
            editor.push(Action::Set(counter, next));
            editor.push(Action::Set(sum, total));
        });
        editor.push(Action::Loop(body));
        editor.push(Action::Barrier);
        Operand::Value(sum)
    });
    assert_eq!(sums, Ok(vec![0, 1, 3, 6, 10, 15]));
}

#[test]
fn each_shuffle_reads_its_own_source_lane() {
    for (name, first_and_last) in
        [("shuffle", [3, 35]), ("shuffle_up", [0, 60]), ("shuffle_down", [3, 63]), ("shuffle_xor", [3, 60])]
    {
        let out = map(64, |editor, index| warp(editor, name, &[index, Operand::word(3)])).unwrap();
        assert_eq!([out[0], out[63]], first_and_last, "{name}");
    }
}

#[test]
fn ballots_and_reductions_count_only_the_active_lanes() {
    let in_odd_lanes = |name| {
        launch(1, 6, |editor, index| {
            let parity = with(editor, index, Op::And, 1);
            let is_odd = editor.cast(parity, Type::Bool);
            let operand = if name == "ballot" { with(editor, index, Op::Gt, 1) } else { index };
            editor.when(is_odd, |editor| {
                let result = warp(editor, name, &[operand]);
                store(editor, OUT, index, result);
            });
        })
    };
    assert_eq!(in_odd_lanes("ballot"), Ok(vec![0, 0b101000, 0, 0b101000, 0, 0b101000]));
    assert_eq!(in_odd_lanes("warp_sum"), Ok(vec![0, 9, 0, 9, 0, 9]));
}

#[test]
fn the_lanes_of_one_warp_take_a_spin_lock_in_turn() {
    let out = launch(2, 4, |editor, _| {
        let [free, taken] = [0, 1].map(Operand::word);
        let spin = editor.nested(|editor| {
            let old = atomic(editor, AtomicOp::CompareExchange, 0, &[free, taken]);
            let has_lock = editor.op(Op::Eq, [old, free]);
            editor.when(has_lock, |editor| editor.push(Action::Break));
        });
        editor.push(Action::Loop(spin));
        let count = load(editor, OUT, Operand::word(1));
        let count = with(editor, count, Op::Add, 1);
        store(editor, OUT, Operand::word(1), count);
        atomic(editor, AtomicOp::Exchange, 0, &[free]);
    });
    assert_eq!(out.unwrap()[..2], [0, 8]);
}

#[test]
fn a_store_past_the_end_is_out_of_bounds() {
    let store_at = |last| launch(1, 1, |editor, _| store(editor, OUT, Operand::word(last), Operand::word(7)));
    assert_eq!([0, 1].map(store_at), [Ok(vec![7]), Err(Kind::OutOfBounds)]);
}

#[test]
fn reading_another_threads_store_needs_a_barrier() {
    let swap = |barrier: Option<Action>| {
        map(2, |editor, index| {
            let shared = shared_array(editor, 2);
            store(editor, shared, index, index);
            barrier.into_iter().for_each(|barrier| editor.push(barrier));
            let other = with(editor, index, Op::Xor, 1);
            load(editor, shared, other)
        })
    };
    assert_eq!([Some(Action::Barrier), None].map(swap), [Ok(vec![1, 0]), Err(Kind::Race)]);
}

#[test]
fn workgroups_may_share_an_element_only_through_atomics() {
    let atomically = launch(2, 1, |editor, _| _ = atomic(editor, AtomicOp::Add, 0, &[Operand::word(5)]));
    let plainly = launch(2, 1, |editor, index| store(editor, OUT, Operand::word(0), index));
    assert_eq!([atomically, plainly], [Ok(vec![10, 0]), Err(Kind::Race)]);
}

#[test]
fn a_shared_element_must_be_written_before_it_is_read() {
    let read = |element| {
        map(1, |editor, index| {
            let shared = shared_array(editor, 2);
            store(editor, shared, index, Operand::word(7));
            load(editor, shared, Operand::word(element))
        })
    };
    assert_eq!([0, 1].map(read), [Ok(vec![7]), Err(Kind::Uninitialized)]);
}

#[test]
fn every_thread_must_reach_a_barrier() {
    let reached_by = |count| {
        launch(1, 2, |editor, index| {
            let takes_part = with(editor, index, Op::Lt, count);
            editor.when(takes_part, |editor| editor.push(Action::Barrier));
        })
    };
    assert_eq!([2, 1].map(reached_by), [Ok(vec![0, 0]), Err(Kind::BarrierDivergence)]);
}

#[test]
fn a_shuffle_must_read_a_lane_that_takes_part() {
    let from = |lane| map(2, |editor, index| warp(editor, "shuffle", &[index, Operand::word(lane)]));
    assert_eq!([1, 2].map(from), [Ok(vec![1, 1]), Err(Kind::Uninitialized)]);
}

#[test]
fn an_assertion_fails_if_it_is_false_in_any_thread() {
    let all_below = |bound| {
        launch(1, 2, |editor, index| {
            let holds = with(editor, index, Op::Lt, bound);
            editor.push(Action::Assert(holds, String::new()));
        })
    };
    assert_eq!([2, 1].map(all_below), [Ok(vec![0, 0]), Err(Kind::Assertion)]);
}

/// Expected values come from code that shares nothing with the reference, so each can be held to the other.
#[test]
fn whole_tensor_arithmetic_gives_the_same_bits() {
    use crate::{
        array,
        data::{Rng, Scalar, Tensor, Tolerance, corpus},
    };
    let agree = |theirs: Tensor, ours: &crate::lanes::LaneFn, operands: &[Tensor], ulp: u64, what: &str| {
        for (lane, got) in theirs.iter().enumerate() {
            let bits = Vec::from_iter(operands.iter().map(|operand| operand.at(lane).bits));
            let want = Scalar::from_bits(got.ty, super::evaluate(ours, &bits));
            let is_same =
                if got.ty == Type::F64 || ulp > 0 { Tolerance::Ulp(ulp).accepts(got, want) } else { got == want };
            assert!(is_same, "{what} of {bits:x?} is {got}, not {want}");
        }
    };
    let mut rng = Rng::new(1);
    for &ty in Type::SCRIPTED {
        let operands = [(); 3].map(|()| corpus::edge_heavy(ty, 30_000, &mut rng).unwrap());
        for op in Op::for_type(ty) {
            let (operands, ulp) = (&operands[..op.info().arity], if ty == Type::F64 { op.bound(ty).min(2) } else { 0 });
            let ours = super::operation(op, ty, super::Subnormals::Keep);
            agree(array::operate(op, operands).unwrap(), &ours, operands, ulp, &format!("{op} in {ty}"));
        }
        for &to in Type::SCRIPTED {
            let ours = super::cast(ty, to, super::Subnormals::Keep);
            agree(array::cast(&operands[0], to).unwrap(), &ours, &operands[..1], 0, &format!("{ty} to {to}"));
        }
    }
}
