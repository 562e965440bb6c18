name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    env:
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - if: runner.os == 'Linux'
        name: Take PyTorch's CPU build, which is gigabytes smaller
        run: echo "UV_TORCH_BACKEND=cpu" >> "$GITHUB_ENV"
      - if: runner.os == 'macOS'
        name: Install OpenMP for LightGBM
        run: brew install libomp
      - if: runner.os == 'Windows'
        run: choco install make --no-progress
      - run: make test PYTHON=python
