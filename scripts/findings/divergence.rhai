// Barriers that only some threads reach, and shuffles from lanes that are not there.
import "./twins" as twins;

// Below 32 the warp itself divides; at 32 a whole warp stays away; at 63 a single thread does.
matrix("a barrier inside a guard", #{ limit: [5, 32, 63] }, |c| {
    twins::judge("barrier-divergence", #{ start: || throw, lines: [3], says: [`${c.limit}`] }, |fixed| {
        twins::probe("shared", 64, 1, |cells, out| {
            cells[lid()] = 9;
            when(lid() < c.limit | fixed, || barrier());
            out[lid()] = cells[lid()];
        })
    }, |_i| 9);
});

matrix("a barrier on each side of a branch", #{ limit: [5, 32] }, |c| {
    let charge = #{ start: || throw, lines: [4], says: [], hidden_from: twins::COMPILED };
    twins::judge("barrier-divergence", charge, |fixed| {
        twins::probe("shared", 64, 2, |cells, out| {
            let chosen = if fixed { group_id() == 0 } else { lid() < c.limit };
            when(chosen, || { cells[lid()] = 1; barrier(); }, || { cells[lid()] = 2; barrier(); });
            out[gid()] = cells[63 - lid()];
        })
    }, |i| 1 + i / 64);
});

matrix("a barrier in a loop that some threads leave early", #{ by: ["bound", "break_if"] }, |c| {
    twins::judge("barrier-divergence", #{ start: || throw, lines: [6], says: [] }, |fixed| {
        twins::probe("global", 64, 1, |cells, out| {
            let rounds = if fixed { cells[2] } else { 1 + cells[lid()] / 32 };
            out[lid()] = 0;
            each(0..if c.by == "bound" { rounds } else { cells[9] }, |round| {
                if c.by == "break_if" { break_if(round == rounds); }
                barrier();
                out[lid()] += 1;
            });
        })
    }, |_i| 2);
});

// In PTX a grid barrier is a loop that waits, so without a whole workgroup it runs until the time is up.
matrix("a grid barrier that some stay away from", #{ absent: ["workgroup", "thread"] }, |c| {
    let hidden_from = if c.absent == "workgroup" { twins::EMULATED };
    twins::judge("barrier-divergence", #{ start: || throw, lines: [3], says: [], hidden_from: hidden_from }, |fixed| {
        twins::probe("global", 64, 3, |_cells, out| {
            let comes = if c.absent == "workgroup" { group_id() != 1 } else { gid() != 70 };
            when(comes | fixed, || grid_barrier());
            out[gid()] = 1;
        })
    }, |_i| 1);
});

matrix("an mma that the warp does not agree on", #{ fault: ["absent lanes", "different tiles"] }, |c| {
    twins::judge("barrier-divergence", #{ start: || throw, lines: [5], says: [] }, |fixed| {
        launch(kernel("tiles", #{ workgroup: 32 }, || {
            let out = tile(inout("out", F32, 256), 0, 16);
            let start = if fixed || c.fault == "absent lanes" { 0 } else { lid() / 16 * 256 };
            let ones = tile(input("ones", F16, 512), start, 16);
            when(lid() < 16 | fixed | c.fault != "absent lanes", || mma(out, ones, ones));
        }), #{ ones: full(F16, 512, 1), out: zeros(F32, 256) }, #{ grid: 1 })
    }, |_i| 16);
});

test("a shuffle from a lane that took the other branch", || {
    twins::judge("uninitialized", #{ start: || throw, lines: [3], says: ["thread 15 ", "lane 16"] }, |fixed| {
        twins::probe("global", 32, 1, |cells, out| {
            let early = if fixed { shuffle_down(cells[lid()], 1) };
            out[lid()] = when(lid() < 16, || early ?? shuffle_down(cells[lid()], 1), || 0);
        })
    }, |i| if i < 16 { i + 1 } else { 0 });
});

matrix("a shuffle from past the end of a short warp", #{ op: ["shuffle", "shuffle_down", "shuffle_xor"] }, |c| {
    twins::judge("uninitialized", #{ start: || throw, lines: [2], says: ["thread 32 ", "lane 16"] }, |fixed| {
        twins::probe("global", if fixed { 64 } else { 48 }, 1, |cells, out| {
            out[lid()] = Fn(c.op).call(cells[lid()], 16);
        })
    }, |i| if c.op == "shuffle_xor" { i ^ 16 } else if c.op == "shuffle" { i / 32 * 32 + 16 } else { i | 16 });
});

test("a shuffle from a lane that has left the loop", || {
    twins::judge("uninitialized", #{ start: || throw, lines: [3], says: ["lane 0"] }, |fixed| {
        twins::probe("global", 32, 1, |cells, out| {
            let sum = u32(0);
            each(0..cells[lid()] + 1, |_round| { sum += shuffle(lid(), if fixed { 31 } else { 0 }); });
            out[lid()] = sum;
        })
    }, |i| 31 * (i + 1));
});
