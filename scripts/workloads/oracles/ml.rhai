//! The neural-network kernels in plain Rhai, whose numbers are f64, straight from their formulas.

/// Cuts one stream of `corpus::xorshift_f32` into tensors of these lengths.
fn draw(seed, lengths) {
    let stream = corpus::xorshift_f32(lengths.reduce(|sum, length| sum + length, 0), seed);
    let start = 0;
    lengths.map(|length| { start += length; stream.slice(start - length..start) })
}

fn rows(x, columns) {
    let all = [];
    for start in range(0, x.len(), columns) { all.push(x.slice(start..start + columns).to_array()); }
    all
}

fn flat(rows) {
    let all = [];
    for row in rows { all += row; }
    tensor(F32, all)
}

fn mean(row) { row.reduce(|sum, x| sum + x, 0.0) / row.len() }

fn softmax(row) {
    let peak = row.reduce(|most, x| if x > most { x } else { most }, row[0]);
    let powers = row.map(|x| exp(x - peak));
    let total = mean(powers) * row.len();
    powers.map(|power| power / total)
}

fn layernorm(row, gamma, beta) {
    let centre = mean(row);
    let spread = sqrt(mean(row.map(|x| (x - centre) ** 2)) + 1e-5);
    row.map(|x, i| (x - centre) / spread * gamma[i] + beta[i])
}

fn activation(name, v) {
    switch name { "none" => v, "relu" => if v > 0.0 { v } else { 0.0 }, "gelu" => v / (1.0 + exp(-1.702 * v)) }
}

/// The product of two arrays of rows.
fn product(a, b) {
    let c = [];
    for row in a {
        let sums = b[0].map(|| 0.0);
        for (factor, l) in row { for (other, column) in b[l] { sums[column] += factor * other; } }
        c.push(sums);
    }
    c
}

/// One head, from arrays of rows.
fn attention(q, k, v, causal) {
    let transposed = [];
    for l in 0..k[0].len() { transposed.push(k.map(|row| row[l])); }
    let scale = 1.0 / sqrt(q[0].len().to_float());
    let weights = product(q, transposed).map(|scores, at| {
        if causal { scores.truncate(at + 1); }
        softmax(scores.map(|score| score * scale))
    });
    product(weights, v)
}
