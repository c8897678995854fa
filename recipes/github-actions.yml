# Runs the suites in shards, and joins their results into one report. No GPU is needed.
# To use one, give `test` a runner that has it, and add `--require-gpu`.
# Set the repository variable VYRE_SCRIPT_GIT to the git URL of vyre-script.
name: kernels
on: [push, pull_request]
permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "$SOURCE" --root tool vyre-script
        env:
          SOURCE: ${{ vars.VYRE_SCRIPT_GIT }}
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
      # The verdict is `merge`'s, which also fails if a shard has died.
      - run: ./vyre-script run --shard "$SHARD/$SHARDS" --run-id "$GITHUB_RUN_ID" --json "results/$SHARD.json"
        continue-on-error: true
      - uses: actions/upload-artifact@v4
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
