use super::*;
use crate::{
    base::Source,
    check::{Checker, Code, Foreign, Kernel, Layout, Oracle, Path, Probing, Unit, UnitSource},
    codegen,
    data::Type,
    device::Devices,
    ir::*,
    script::{Purpose, write_stored_test},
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
        generate(0, number, &Default::default()).unwrap().invocations[0].kernel.program().unwrap().walk(|stmt| {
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
        .chain(Type::SCRIPTED.iter().map(Type::to_string))
        .chain(forms.split(' ').map(String::from));
    assert_eq!(used, all.collect());
}

#[test]
fn a_program_written_as_a_script_gives_the_same_outputs() {
    let settings = settings();
    let compare = || {
        let mut loader = SuiteLoader::new(&settings);
        for number in 0..150 {
            let mut case = generate(1, number, &Default::default()).unwrap();
            case.expectations.expect = case.check(&mut Checker::new(loader.context())).unwrap();
            let script = write_stored_test(&case, Purpose::Check, ("a \"name\"\n", ""), "".as_ref(), &|_| None);
            loader.load(Source::new("a.rhai", &script)).unwrap_or_else(|failure| panic!("{failure:?}\n{script}"));
            let result = loader.run(
                &TestId { file: "a.rhai".into(), name: "a \"name\"\n".into(), index: 0 },
                Probing::default(),
                None,
            );
            assert!(result.findings().is_empty() && result.tally.lanes > 0, "{:?}\n{script}", result.findings());
        }
        Ok(())
    };
    crate::probe::execute::on_script_thread(compare).unwrap();
}

/// The first of 1000 programs that fails once `right` is `wrong` in its generated PTX.
fn first_to_fail(right: &str, wrong: &str) -> Option<u64> {
    let settings = settings();
    (0..1000).find(|&number| {
        let mut case = generate(0, number, &Default::default()).unwrap();
        let sound = case.invocations[0].kernel.clone();
        let generated = codegen::ptx::generate(sound.program().unwrap());
        if !generated.text.contains(right) {
            return false;
        }
        let (signature, source) =
            (sound.signature().clone(), Source::new("a.ptx", generated.text.replace(right, wrong)));
        let unit =
            Rc::new(Unit::new(UnitSource::Ptx(source), generated.entry, signature.at.clone(), Default::default()));
        let layout = Rc::new(Layout::declared(&signature.params, Vec::new(), Default::default()));
        let faulty = Kernel::new(Code::Foreign(Foreign { unit, signature, layout }));
        case.expectations.oracle = Some(Oracle::Run(case.run().unwrap()));
        case.invocations[0].kernel = Rc::new(faulty);
        let failure = case.check(&mut Checker::scratch(&SuiteLoader::new(&settings).context(), settings.timeout)).err();
        failure.inspect(|failure| assert_ne!(failure.kind(), crate::finding::Kind::InvalidPtx, "{failure:?}")).is_some()
    })
}

#[test]
fn faults_in_the_generated_code_are_found_within_a_thousand_programs() {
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
    for (right, wrong) in faults {
        assert!(first_to_fail(right, wrong).is_some(), "`{right}` as `{wrong}` goes unnoticed");
    }
    assert_eq!(first_to_fail("mul.hi.s64", "mul.hi.s64 "), None);
}
