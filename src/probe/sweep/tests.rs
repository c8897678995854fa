use super::*;
use crate::device::Devices;

/// What two blocks from `first` on show, read whole and read as from a GPU. The oracle is `answer`.
fn both_ways(function: &str, answer: &str, types: &str, first: u64) -> (bool, [(u64, u64, Vec<u64>); 2]) {
    let settings = Settings::new(Arc::new(Devices::new(1)));
    let sweep = Sweep { settings: &settings, jobs: 1, paths: &[], extent: Extent::All, ulp: None };
    let text = format!(
        "test(\"t\", || {{ let x = {types}.map(|T| corpus::patterns(T, 99));
        check(elementwise({function}, x), #{{ oracle: elementwise({answer}, x) }}) }});"
    );
    let (test, source) = (TestId { file: "a.rhai".into(), name: "t".into(), index: 0 }, Source::new("a.rhai", text));
    let compare = || {
        let (case, context) = sweep.load(&test, Some(&source))?;
        let subject = Subject::new(&case)?;
        let inputs = Inputs::new(subject.operands.iter().map(Tensor::ty).collect(), Extent::All, 0)?;
        let tolerance = Tolerance::Ulp(2).for_type(subject.function.result.ty);
        let mut worker = Worker::new(&subject, &inputs, 2 * inputs::BLOCK, tolerance, context)?;
        let found = [&[][..], &[Path::Emulator]].map(|packed| {
            let chunk = worker.begin(first, packed).unwrap();
            let errors = worker.judge(chunk, &[Path::Emulator]).unwrap().remove(0);
            let counts = errors.histogram().into_iter().map(|(_, count)| count).collect();
            (errors.largest.map_or(0, |(error, _)| error), errors.refused, counts)
        });
        Ok((matches!(worker.answer, Answer::Operation(..)), found))
    };
    on_script_thread(compare).unwrap()
}

#[test]
fn packed_results_show_errors_near_and_far() {
    // 16 leaves the last four bits alone, so only the checksum can tell.
    for (by, refused) in [(1, 0), (3, 1), (16, 1)] {
        let function = format!("|x| bitcast(bitcast(-x, U32) + select(bitcast(x, U32) == 0x3f812345, {by}, 0), F32)");
        let want = (by, refused, vec![2 * inputs::BLOCK - 1, 1]);
        assert_eq!(both_ways(&function, "\"neg\"", "[F32]", 0x3f80_0000), (true, [want.clone(), want]));
    }
}

#[test]
fn packing_takes_all_nans_as_one_and_keeps_operands_apart() {
    let exact = (0, 0, vec![2 * inputs::BLOCK]);
    assert_eq!(both_ways("|x| x", "|x| x * 1.0", "[F32]", 0x7f7f_0000), (false, [exact.clone(), exact.clone()]));
    assert_eq!(both_ways("|a, b| b > a", "\"lt\"", "[F16, F16]", 0x3c00_0000), (true, [exact.clone(), exact.clone()]));
    assert_eq!(both_ways("|a, b| -a + b", "|a, b| b - a", "[I16, I16]", 0), (true, [exact.clone(), exact]));
}
