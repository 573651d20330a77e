//! Recognises sources for CLRX, another GCN assembler, whose directives Wavesmith does not have.

use crate::text::{Mistake, mistake_with_help};
use std::ops::Range;

/// CLRX's own directives, for choosing a format, describing a kernel, and its variables and scopes.
const DIRECTIVES: &str = "32bit 64bit amd amd3 amdcl2 gallium rocm rawcode format gpu arch main \
    driver_version llvm_version compile_options acl_version newbinfmt globaldata rwdata \
    kernel kcode kcodeend config hsaconfig hsalayout control_directive dims cws reqd_work_group_size \
    sgprsnum vgprsnum localsize scratchbuffer floatmode ieeemode dx10clamp priority tgsize \
    pgmrsrc1 pgmrsrc2 userdatanum userdata arg args setupargs useargs usesetup usegeneric \
    uavid uavprivate printfid privateid cbid proginfo entry md_version md_symname md_language \
    use_kernarg_segment_ptr use_dispatch_ptr use_private_segment_buffer use_ptr64 \
    regvar usereg rvlin rvlin_once scope ends endscope using unusing enum eqv undef for while \
    cf_start cf_end cf_call cf_ret cf_jump cf_cjump buggyfplit nobuggyfplit oldmodparam \
    nooldmodparam macrocase nomacrocase policy get_arch get_gpu get_format get_64bit get_version \
    if32 if64 ifarch ifnarch ifgpu ifngpu iffmt ifnfmt \
    elseif32 elseif64 elseifarch elseifnarch elseifgpu elseifngpu elseiffmt elseifnfmt";

/// `name` is in lower case, with its dot.
pub fn has_directive(name: &[u8]) -> bool {
    (DIRECTIVES.split(' ')).any(|known| name.strip_prefix(b".") == Some(known.as_bytes()))
}

pub fn refusal(name: &[u8], span: Range<usize>) -> Mistake {
    let name = name.escape_ascii();
    mistake_with_help(
        span,
        format!("`{name}` is a directive of the CLRX assembler, and Wavesmith reads LLVM's syntax"),
        "name the chip with `.amdgcn_target` or `--target`, and describe each kernel with \
         `.amdhsa_kernel` and `.amdgpu_metadata`",
    )
}
