.amdgpu_metadata
amdhsa.kernels:
  - .name: a
   .symbol: a.kd                 //! bad YAML
.end_amdgpu_metadata
.amdgcn_target "amdgcn-amd-amdhsa--gfx906" //! is for gfx906, but gfx900 was asked for
