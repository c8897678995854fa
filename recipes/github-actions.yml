# Runs the suites in shards, and joins their results into one report. No GPU is needed.
# To use one, give `test` a runner that has it, and add `--require-gpu`.
name: kernels
on: [push, pull_request]
permissions:
  contents: read
env:
  # Write the git URL that you installed vyre-script from here.
  VYRE_SCRIPT_GIT: ""

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "${VYRE_SCRIPT_GIT:?set it at the top of this workflow}" --root tool vyre-script
      - uses: actions/upload-artifact@v4
        with: { name: tool, path: tool/bin/vyre-script, overwrite: true }

  test:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: tool }
      - run: pip install 'cuda-toolkit[nvrtc,nvcc,cudart,cccl]==13.0.*'
      - run: chmod +x vyre-script
      # A shard that gets no test exits with 2. `merge` tells that from a suite that does not load.
      - run: ./vyre-script run --shard "$SHARD/$SHARDS" --run-id "$GITHUB_RUN_ID" --json "results/$SHARD.json" || [ $? -eq 2 ]
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: "results-${{ matrix.shard }}", path: results, overwrite: true }

  report:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with: { name: tool }
      - uses: actions/download-artifact@v4
        with: { pattern: "results-*", path: results, merge-multiple: true }
      - run: chmod +x vyre-script
      - run: ./vyre-script merge results/*.json --junit report/junit.xml --html report/index.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: report, path: report, overwrite: true }
