//! Pieces for writing kernels: guards, and what the threads of a one-dimensional workgroup work out together.

/// Gives how many workgroups of `size` threads cover `items`, and at least 1.
fn groups(items, size) { // -> int
    max(1, (items + size - 1) / size)
}

/// In a kernel: calls `body` with `gid()`, in the threads where that is below `count`.
fn for_each(count, body) { // -> ()
    let i = gid();
    when(i < count, || { body.call(i); });
}

/// In a kernel: calls `body` with each index in `start..end`, shared out among the workgroup's threads.
fn share_out(start, end, body) { // -> ()
    each(lid() + start..end, group_size(), |i| { body.call(i); });
}

/// In a kernel: combines `value` over the workgroup by "add", "mul", "min", "max", "and", "or" or "xor", and gives
/// every thread the result. All of its threads must call this.
fn combine(op, value) { // -> Value
    let over_warp = switch op { "add" => "warp_sum", "mul" => "warp_product", _ => "warp_" + op };
    let partials = shared_array(value.element_type(), 32);
    let partial = Fn(over_warp).call(value);
    when(lane_id() == 0, || { partials[lid() / 32] = partial; });
    barrier();
    let total = partials[0];
    each(1..(group_size() + 31) / 32, |warp| { total = Fn(op).call(total, partials[warp]); });
    // In a loop, the next round writes `partials` again.
    barrier();
    total
}

/// In a kernel: gives `#{ through, total }`, the sums of `value` over the threads up to and including this one, and
/// over the whole workgroup. All of its threads must call this.
fn running_sum(value) { // -> Map
    let type = value.element_type();
    let totals = shared_array(type, 32);
    for apart in [1, 2, 4, 8, 16] {
        value += select(lane_id() >= apart, shuffle_up(value, apart), 0);
    }
    when(lane_id() == 31 | lid() == group_size() - 1, || { totals[lid() / 32] = value; });
    barrier();
    let total = cast(0, type);
    each(0..(group_size() + 31) / 32, |warp| {
        when(warp == lid() / 32, || { value += total; });
        total += totals[warp];
    });
    barrier();
    #{ through: value, total: total }
}
