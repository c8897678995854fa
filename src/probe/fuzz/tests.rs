use super::*;
use crate::{
    check::{Code, CudaFile, Kernel, Oracle, Path, Probing},
    codegen,
    data::{Source, Type},
    device::Devices,
    ir::*,
    sanitize::Kind,
    script::transcript,
};
use std::{collections::BTreeSet, rc::Rc, sync::Arc};
use strum::VariantArray;

fn settings() -> Settings {
    Settings { paths: Some(vec![Path::Emulator]), ..Settings::new(Arc::new(Devices::new(1))) }
}

#[test]
fn the_programs_use_the_whole_language() {
    let mut used = BTreeSet::new();
    for number in 0..3000 {
        generate(0, number).unwrap().invocations[0].kernel.program().unwrap().walk(|stmt| {
            used.extend(stmt.action.operands().iter().map(|operand| operand.ty().to_string()));
            used.insert(match &stmt.action {
                Action::Let(_, Expr::Op(op, _)) => op.to_string(),
                Action::Let(_, Expr::Atomic(op, ..)) => op.to_string(),
                Action::Let(_, Expr::Warp(op, _)) => op.to_string(),
                Action::Let(_, Expr::Position(position, _)) => position.to_string(),
                Action::Let(_, expr) => format!("{expr:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
                Action::If { .. } => "If".into(),
                Action::Loop(_) => "Loop".into(),
                action => format!("{action:?}").chars().take_while(char::is_ascii_alphabetic).collect(),
            });
        });
    }
    let forms = "Copy Param LaneId Select Cast Bitcast Load Set Store If Loop Break Barrier GridBarrier Assert Mma";
    let all = (Op::ALL.iter().map(Op::to_string))
        .chain(AtomicOp::VARIANTS.iter().map(AtomicOp::to_string))
        .chain(WarpOp::ALL.iter().map(|(_, op)| op.to_string()))
        .chain(Position::VARIANTS.iter().map(Position::to_string))
        .chain(Type::ALL.iter().map(Type::to_string))
        .chain(forms.split(' ').map(String::from));
    assert_eq!(used, all.collect());
}

#[test]
fn a_program_written_as_a_script_gives_the_same_outputs() {
    let settings = settings();
    let compare = || {
        let mut loader = Loader::new(&settings);
        for number in 0..150 {
            let mut case = generate(1, number).unwrap();
            case.expectations.expect = case.check(&mut loader.bench()).unwrap();
            let script = transcript(&case, "a \"name\"\n", "", "".as_ref());
            loader.load(Source::new("a.rhai", &script)).unwrap_or_else(|failure| panic!("{failure:?}\n{script}"));
            let result =
                loader.run(&Chosen { file: "a.rhai".into(), name: "a \"name\"\n".into() }, Probing::default(), None);
            assert!(result.findings().is_empty() && result.tally.lanes > 0, "{:?}\n{script}", result.findings());
        }
        Ok(())
    };
    crate::probe::survey::with_stack(compare).unwrap();
}

/// The first of 1000 programs that fails once `right` is `wrong` in its generated PTX or CUDA C++.
fn first_to_fail(is_cuda: bool, right: &str, wrong: &str) -> Option<u64> {
    let settings = settings();
    (0..1000).find(|&number| {
        let mut case = generate(0, number).unwrap();
        let sound = case.invocations[0].kernel.clone();
        let generator = if is_cuda { codegen::cuda::generate } else { codegen::ptx::generate };
        let generated = generator(sound.program().unwrap());
        if !generated.text.contains(right) {
            return false;
        }
        let signature = Signature { name: generated.entry, ..sound.signature().clone() };
        let text = generated.text.replace(right, wrong);
        let flags = codegen::cuda::OPTIONS.iter().map(|flag| flag.to_string()).collect();
        let faulty = Kernel::new(match is_cuda {
            true => {
                Code::Cuda(CudaFile::new(Source::new("a.cu", text), &[], flags, &mut Default::default()), signature)
            }
            false => Code::Ptx(Source::new("a.ptx", text), signature),
        });
        case.expectations.oracle = Some(Oracle::Run(case.run().unwrap()));
        case.invocations[0].kernel = Rc::new(faulty);
        let failure = case.check(&mut Loader::new(&settings).bench().scratch(settings.timeout)).err();
        let is_no_kernel = |kind| matches!(kind, Kind::InvalidPtx | Kind::Script | Kind::Unsupported);
        failure.inspect(|failure| assert!(!is_no_kernel(failure.findings[0].kind), "{failure:?}")).is_some()
    })
}

fn assert_found(is_cuda: bool, faults: &[(&str, &str)]) {
    for (right, wrong) in faults {
        let found =
            first_to_fail(is_cuda, right, wrong).unwrap_or_else(|| panic!("`{right}` as `{wrong}` goes unnoticed"));
        println!("`{right}` as `{wrong}` fails program {found}");
    }
}

#[test]
fn faults_in_the_generated_ptx_are_found_within_a_thousand_programs() {
    let faults = [
        ("shr.s32", "shr.u32"),
        ("mul.hi.s64", "mul.hi.u64"),
        ("setp.neu.f32", "setp.ne.f32"),
        ("add.rn.ftz.f32", "add.rn.f32"),
        ("cvt.rni.f64", "cvt.rzi.f64"),
        ("div.rn.f32", "div.rz.f32"),
        ("cvt.s32.s8", "cvt.u32.u8"),
        ("bar.sync 0;", ""),
        ("shfl.sync.bfly", "shfl.sync.down"),
        (".min.s32", ".min.u32"),
    ];
    assert_found(false, &faults);
    assert_eq!(first_to_fail(false, "mul.hi.s64", "mul.hi.s64 "), None);
}

#[test]
#[ignore = "needs NVRTC"]
fn faults_in_the_generated_cuda_are_found_within_a_thousand_programs() {
    let faults = [
        ("__mul64hi(", "__umul64hi("),
        (" ? 0 : -1", " ? 0 : 1"),
        ("= rest(", "= quotient("),
        ("__shfl_xor_sync(", "__shfl_down_sync("),
        ("atomicMin(", "atomicMax("),
    ];
    assert_found(true, &faults);
    assert_eq!(first_to_fail(true, "__mul64hi(", "__mul64hi( "), None);
}
