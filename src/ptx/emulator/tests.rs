//! The steps that instructions are decoded into. What they compute is held to a GPU in `tests/foreign/forms`.

use super::{
    code::{Op, Program},
    decode,
    numeric::Int,
    semantics::Operation,
};
use crate::{
    ptx::{
        isa::{Family, Modifier as M, Opcode},
        tests::kernel,
    },
    sanitize::Purpose,
};

fn program(body: &str) -> Program {
    decode::program(&kernel(body), 0, &[], None).unwrap()
}

fn operations(body: &str) -> Vec<Operation> {
    let operation = |op| if let Op::Compute(compute) = op { Some(compute.operation) } else { None };
    program(body).steps.into_iter().filter_map(|step| operation(step.op)).collect()
}

#[test]
fn an_instruction_of_one_result_is_one_operation() {
    let fma = Operation::Instruction(Family::Float, Opcode::Fma, vec![M::Rn, M::F32]);
    assert_eq!(operations("fma.rn.f32 %r0, %r1, %r2, 1.0;"), [fma]);
}

#[test]
fn an_instruction_of_several_results_is_several() {
    let half = |shift| Operation::Extract { shift, int: Int::new(32, false) };
    assert_eq!(operations("mov.b64 {%r0, %r1}, %rd0;"), [half(0), half(32)]);
    let add = |shift| Operation::AddWithCarry { bits: 32, subtracts: false, shift };
    assert_eq!(operations("add.cc.u32 %r0, %r1, %r2;"), [add(0), add(32), Operation::Copy]);
}

#[test]
fn a_modifier_that_nothing_claims_is_refused_by_name_under_the_same_guard() {
    let steps = program(
        "@%p0 tex.a1d.v4.u32.s32 {%r0, %r0, %r0, %r0}, [%rd0, {%r0, %r0}]; @%p0 ld.relaxed.gpu.u32 %r0, [%rd0];",
    )
    .steps;
    assert!(
        matches!(&steps[0].op, Op::Unsupported(what) if what == "`tex.a1d.v4.u32.s32`") && steps[0].guard.is_some()
    );
    assert!(matches!(steps[1].op, Op::Load(..)));
}

fn purposes(body: &str) -> Vec<Purpose> {
    let purpose = |op| match op {
        Op::Load(access, _) => Some(access.purpose),
        Op::Atomic(atomic) => Some(atomic.access.purpose),
        _ => None,
    };
    program(body).steps.into_iter().filter_map(|step| purpose(step.op)).collect()
}

#[test]
fn an_atomics_purpose_is_what_its_old_value_reaches() {
    for (rest, purpose) in [
        ("", Purpose::None),
        ("st.global.u32 [%rd1], %r0;", Purpose::Data),
        ("cvt.u64.u32 %rd1, %r0; st.global.u32 [%rd1], 0;", Purpose::Decision),
        ("ld.global.u32 %r1, [%rd1]; setp.gt.u32 %p0, %r0, %r1; @%p0 ret;", Purpose::Decision),
        ("setp.eq.u32 %p0, %r0, 0; @%p0 ret;", Purpose::Test),
        ("setp.eq.u32 %p0, %r0, 0; @%p0 bra top; bra top;", Purpose::Test),
        ("setp.eq.u32 %p0, %r0, 0; @%p0 ret; st.global.u32 [%rd1], %r0;", Purpose::Decision),
        ("setp.eq.u32 %p0, %r0, 0; st.volatile.global.u32 [%rd0], 0; bar.sync 0; @%p0 bra top;", Purpose::Test),
        ("setp.eq.u32 %p0, %r0, 0; st.volatile.global.u32 [%rd1], 0; bar.sync 0; @%p0 bra top;", Purpose::Wait),
        ("ld.global.u32 %r1, [%rd1]; setp.gt.u32 %p0, %r0, %r1; @%p0 bra top;", Purpose::Wait),
    ] {
        assert_eq!(purposes(&format!("top: atom.global.add.u32 %r0, [%rd0], 1; {rest}"))[0], purpose, "{rest}");
    }
}

#[test]
fn a_value_is_tested_only_through_the_shared_variable_that_it_is_stored_to() {
    let through = |tested| {
        purposes(&format!(
            ".shared .u32 a; .shared .u32 b; ld.volatile.global.u32 %r0, [%rd0]; st.shared.u32 [a], %r0;
             ld.shared.u32 %r1, [{tested}]; setp.eq.u32 %p0, %r1, 0; @%p0 ret;"
        ))[0]
    };
    assert_eq!(["a", "b"].map(through), [Purpose::Test, Purpose::Decision]);
}

#[test]
fn only_the_read_that_a_swap_compares_with_is_a_guess() {
    let body = "ld.global.u32 %r0, [%rd0]; ld.global.u32 %r1, [%rd1]; mov.b32 %r2, %r0;
                atom.global.cas.b32 %r3, [%rd0], %r2, %r1; st.global.u32 [%rd2], %r3;";
    assert_eq!(purposes(body), [Purpose::Guess, Purpose::None, Purpose::Data]);
}

#[test]
fn undefined_bits_reach_only_the_results_that_depend_on_them() {
    let undefined =
        |body, values, undefined| operations(body)[0].semantics().unwrap().undefined_bits(values, undefined) as u32;
    assert_eq!(undefined("and.b32 %r0, %r1, %r2;", [0, 0x0f, 0, 0], [0xff, 0, 0, 0]), 0x0f);
    assert_eq!(undefined("add.u32 %r0, %r1, %r2;", [0; 4], [0x100, 0, 0, 0]), 0xffff_ff00);
    assert_eq!(undefined("mul.lo.u32 %r0, %r1, %r2;", [5, 0, 0, 0], [0xff, 0, 0, 0]), 0);
    assert_eq!(undefined("shl.b32 %r0, %r1, %r2;", [0, 4, 0, 0], [0xff, 0, 0, 0]), 0xff0);
    assert_eq!(undefined("shl.b32 %r0, %r1, %r2;", [0; 4], [0, 1, 0, 0]), u32::MAX);
}
