//! Reductions and prefix sums over tensors of any length, in several workgroups.
import "std/block" as block;

/// A sequence whose `out` is one element: all of the tensor `x`, combined by "add", "mul", "min", "max", "and", "or"
/// or "xor". `identity` is the value that changes nothing under that operation.
fn total(op, x, identity) { // -> Launch
    let type = x.element_type();
    let groups = min(block::groups(x.len(), 256), 32);
    let step = |from, len, to, count| kernel("total", #{ workgroup: 256 }, || {
        let values = input(from, type, len);
        let out = output(to, type, count);
        let own = cast(identity, type);
        each(gid()..len, 256 * count, |i| { own = Fn(op).call(own, values[i]); });
        let all = block::combine(op, own);
        when(lid() == 0, || { out[group_id()] = all; });
    });
    sequence([
        launch(step.call("x", x.len(), "partials", groups), #{ x: x }, #{ grid: groups }),
        launch(step.call("partials", groups, "out", 1)),
    ])
}

/// A sequence whose `out[i]` is the sum of the tensor `x` up to and including `x[i]`.
fn inclusive_scan(x) { // -> Launch
    let type = x.element_type();
    let n = x.len();
    let groups = block::groups(n, 256);
    let within = kernel("scan_within", #{ workgroup: 256 }, || {
        let values = input("x", type, n);
        let out = output("out", type, n);
        let totals = output("totals", type, groups);
        let sums = block::running_sum(when(gid() < n, || values[gid()], || 0));
        block::for_each(n, |i| { out[i] = sums.through; });
        when(lid() == 0, || { totals[group_id()] = sums.total; });
    });
    let between = kernel("scan_between", #{ workgroup: 32 }, || {
        let totals = inout("totals", type, groups);
        let earlier = cast(0, type);
        each(0..groups, 32, |first| {
            let i = first + lid();
            let sums = block::running_sum(when(i < groups, || totals[i], || 0));
            when(i < groups, || { totals[i] = earlier + sums.through; });
            earlier += sums.total;
        });
    });
    let spread = kernel("scan_spread", #{ workgroup: 256 }, || {
        let totals = input("totals", type, groups);
        let out = inout("out", type, n);
        when(group_id() > 0, || block::for_each(n, |i| { out[i] += totals[group_id() - 1]; }));
    });
    sequence([launch(within, #{ x: x }), launch(between, #{}, #{ grid: 1 }), launch(spread)])
}

/// A launch whose `out[s]` is the sum of `x` from `offsets[s]` up to `offsets[s + 1]`. `offsets` is a u32 tensor.
fn segment_sums(x, offsets) { // -> Launch
    let type = x.element_type();
    let segments = offsets.len() - 1;
    let k = kernel("segment_sums", #{ workgroup: 64 }, || {
        let values = input("x", type, x.len());
        let bounds = input("offsets", U32, segments + 1);
        let out = output("out", type, segments);
        let own = cast(0, type);
        block::share_out(bounds[group_id()], bounds[group_id() + 1], |i| { own += values[i]; });
        let sum = block::combine("add", own);
        when(lid() == 0, || { out[group_id()] = sum; });
    });
    launch(k, #{ x: x, offsets: offsets }, #{ grid: segments })
}

/// A launch whose `out[b]` counts the elements of the integer tensor `x` that equal `b`, for each `b` below `bins`.
fn histogram(x, bins) { // -> Launch
    let k = kernel("histogram", #{ workgroup: 128 }, || {
        let values = input("x", x.element_type(), x.len());
        let out = inout("out", U32, bins);
        let counts = shared_array(U32, bins);
        block::share_out(0, bins, |bin| { counts[bin] = 0; });
        barrier();
        block::for_each(x.len(), |i| {
            let bin = cast(values[i], U64);
            when(bin < bins, || { atomic_add(counts, bin, 1); });
        });
        barrier();
        block::share_out(0, bins, |bin| { atomic_add(out, bin, counts[bin]); });
    });
    launch(k, #{ x: x, out: zeros(U32, bins) }, #{ grid: block::groups(x.len(), 128) })
}
