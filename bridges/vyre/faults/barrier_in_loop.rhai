import "./known" as known;

known::in_reference("a barrier in a loop's branch is taken for divergent when the branch changes between rounds", || {
    let k = kernel("rounds", #{ workgroup: 2 }, || {
        let out = output("out", U32, 2);
        let is_first = bool(true);
        each(0..2, |i| { when(is_first, || barrier()); is_first = false; });
        out[gid()] = 1;
    });
    launch(k)
});
