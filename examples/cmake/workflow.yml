# A GitHub Actions workflow that tests a HIP project on two chips, without a GPU.
on: [push, pull_request]

jobs:
  gpu-tests:
    runs-on: ubuntu-latest
    container: debian:sid
    strategy:
      matrix:
        target: [gfx90a, gfx1100]
    steps:
      - run: apt update && apt install -y cargo git clang-21 lld-21 g++ cmake make hipcc rocminfo
      - uses: actions/checkout@v4
      - run: cargo install --locked --root /usr/local --git URL wavesmith
      - run: wavesmith exec --target ${{ matrix.target }} -- cmake -B build -DCMAKE_HIP_COMPILER=clang++-21
      - run: cmake --build build
      - run: wavesmith exec --target ${{ matrix.target }} -- ctest --test-dir build
