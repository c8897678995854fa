// Shared memory, barriers, an assertion, and atomics that the hardware has and lacks.
let k = kernel("atomics", #{ workgroup: 32 }, || {
    let words = inout("words", U32, 32); let floats = inout("floats", F32, 32);
    let count = shared_array(U32, 1);
    let i = lid();
    when(i == 0, || { count[0] = 0; });
    barrier();
    atomic_add(count, 0, 1);
    barrier();
    assert(count[0] == 32, "every thread is counted");
    atomic_nand(words, i, 5);
    when(atomic_cas(words, i, 0, 1) == 0, || { atomic_min(floats, i, 0.5); });
    atomic_max(floats, i, 2.0);
});
test("atomics", || check(launch(k, #{ words: iota(U32, 32), floats: iota(F32, 32) })));
