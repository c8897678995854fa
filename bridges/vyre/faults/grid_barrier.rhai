import "./known" as known;

known::in_reference("a value is lost at a grid barrier", || {
    across(|middle, out| { let own = middle[gid()]; grid_barrier(); out[gid()] = own; })
});
known::in_reference("a grid barrier in a branch waits only for its workgroup", || {
    across(|middle, out| when(group_count() > 1, || { middle[gid()] = 1; grid_barrier(); out[gid()] = middle[1 - gid()]; }))
});

fn across(body) {
    let k = kernel("across", #{ workgroup: 1 }, || body.call(inout("middle", U32, 2), inout("out", U32, 2)));
    launch(k, #{ middle: [7, 7], out: [0, 0] })
}
