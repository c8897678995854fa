// Prints the seconds of the fastest of some runs of one workload, and saves its output.
import "./workloads" as workloads;
import "./choice" as choice;

test("timed", || {
    let run = workloads::workload(choice::WORKLOAD, load("a.npy"), load("b.npy"));
    let best = 1e9;
    for round in 0..choice::RUNS {
        let started = timestamp();
        dispatch(run, choice::PATH);
        best = min(best, started.elapsed);
    }
    print(best);
    let out = dispatch(run, choice::PATH).out;
    assert(out.len() > 0);
    save(out.view(U32), "ours.npy");
});
