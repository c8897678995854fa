// Prints the seconds of the fastest of some runs of one workload, and saves its output.
import "./workloads" as workloads;
import "./choice" as choice;

test("timed", || {
    let run = workloads::workload(choice::WORKLOAD, load("a.npy"), load("b.npy"));
    let best = 1e9;
    let out = ();
    for round in 0..choice::RUNS {
        let started = timestamp();
        out = dispatch(run, choice::PATH).out;
        best = min(best, started.elapsed);
    }
    print(best);
    assert(out.len() > 0);
    save(out.view(U32), "ours.npy");
});
