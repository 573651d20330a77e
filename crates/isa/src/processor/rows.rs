//! Every processor, one row each:
//!
//! ```text
//! name  ELF number  version  compute units  [FEATURES]  [chips]  [cards];
//! ```
//!
//! A row lists only the features that its generation lacks. A VLIW row has the lanes of a wave in
//! place of a version.

use super::{Features, Processor};

macro_rules! processors {
    ($($name:literal $mach:literal $version:tt $units:literal [$($feature:ident)*] $chips:tt $cards:tt;)*) => {
        /// Every processor from GCN on.
        pub static PROCESSORS: &[Processor] = &[$(Processor {
            chips: &$chips,
            cards: &$cards,
            ..Processor::new($name, $mach, $version, $units, with!($($feature)*))
        }),*];
    };
}

macro_rules! vliw_processors {
    ($($name:literal $mach:literal $lanes:literal $units:literal [$($feature:ident)*] $chips:tt $cards:tt;)*) => {
        /// Evergreen and Northern Islands.
        pub static VLIW_PROCESSORS: &[Processor] = &[$(Processor {
            chips: &$chips,
            cards: &$cards,
            version: [0; 3],
            features: with!(VLIW $($feature)*),
            wave_lanes: $lanes,
            ..Processor::new($name, $mach, [6, 0, 0], $units, with!())
        }),*];
    };
}

processors! {
    "gfx600" 0x20 [6, 0, 0] 32 [QUARTER_RATE_F64 FAST_FMA] ["tahiti"]
        ["hd7950", "hd7970", "r9-280", "r9-280x"];
    "gfx601" 0x21 [6, 0, 1] 20 [] ["pitcairn", "verde"]
        ["hd7750", "hd7770", "hd7850", "hd7870", "r9-270", "r9-270x"];
    "gfx602" 0x3a [6, 0, 2] 6 [] ["hainan", "oland"] ["r7-240"];
    "gfx700" 0x22 [7, 0, 0] 8 [APU] ["kaveri"] [];
    "gfx701" 0x23 [7, 0, 1] 44 [HALF_RATE_F64 FAST_FMA] ["hawaii"]
        ["w8100", "w9100", "s9150", "s9170"];
    "gfx702" 0x24 [7, 0, 2] 44 [EIGHTH_RATE_F64 FAST_FMA] []
        ["r9-290", "r9-290x", "r9-390", "r9-390x"];
    "gfx703" 0x25 [7, 0, 3] 2 [APU] ["kabini", "mullins"] [];
    "gfx704" 0x26 [7, 0, 4] 14 [] ["bonaire"] ["hd7790", "hd8770", "r7-260", "r7-260x"];
    "gfx705" 0x3b [7, 0, 5] 2 [APU] [] [];
    "gfx801" 0x28 [8, 0, 1] 8 [APU XNACK] ["carrizo", "bristol-ridge"] [];
    "gfx802" 0x29 [8, 0, 2] 32 [SGPR_INIT_BUG] ["iceland", "tonga"] ["r9-285", "r9-380"];
    "gfx803" 0x2a [8, 0, 3] 64 [] ["fiji", "polaris", "polaris10", "polaris11", "polaris12"]
        ["r9-nano", "r9-fury", "r9-fury-x", "rx460", "rx470", "rx480", "rx550", "rx560", "rx570", "rx580", "rx590", "mi6", "mi8"];
    "gfx805" 0x3c [8, 0, 5] 32 [SGPR_INIT_BUG] ["tongapro"] ["w7100", "s7150"];
    "gfx810" 0x2b [8, 1, 0] 3 [APU XNACK PACKED_D16 D16_IMAGE_STORE_BUG] ["stoney"] [];
    "gfx900" 0x2c [9, 0, 0] 64 [MAD_MIX] ["vega10"] ["rx-vega56", "rx-vega64", "mi25"];
    "gfx902" 0x2d [9, 0, 2] 11 [APU MAD_MIX] ["raven", "picasso"] [];
    "gfx904" 0x2e [9, 0, 4] 20 [FMA_MIX] ["vega12"] [];
    "gfx906" 0x2f [9, 0, 6] 64 [SRAMECC FMA_MIX DEEP_LEARNING HALF_RATE_F64] ["vega20"]
        ["radeon-vii", "mi50", "mi60"];
    "gfx909" 0x31 [9, 0, 9] 3 [APU MAD_MIX] ["raven2"] [];
    "gfx90c" 0x32 [9, 0, 12] 8 [APU MAD_MIX] ["renoir", "cezanne"] [];
    "gfx9-generic" 0x51 [9, 0, 0] 64 [GENERIC] [] [];
    "gfx908" 0x30 [9, 0, 8] 120 [MI100] ["arcturus"] ["mi100"];
    "gfx90a" 0x3f [9, 0, 10] 110 [MI200] ["aldebaran"] ["mi200", "mi210", "mi250", "mi250x"];
    "gfx942" 0x4c [9, 4, 2] 304 [MI300 FP8 XF32 FP8_VOP1_BUG] []
        ["mi300", "mi300a", "mi300x", "mi325x"];
    "gfx950" 0x4f [9, 5, 0] 256 [MI300 CDNA4 FP8 OCP_FP8] [] ["mi350", "mi350x", "mi355x"];
    "gfx9-4-generic" 0x5f [9, 4, 0] 256 [MI300 GENERIC] [] [];
    "gfx1010" 0x33 [10, 1, 0] 20 [XNACK] ["navi10"] ["rx5600xt", "rx5700", "rx5700xt"];
    "gfx1011" 0x34 [10, 1, 1] 20 [XNACK DEEP_LEARNING] ["navi12"] ["v520"];
    "gfx1012" 0x35 [10, 1, 2] 12 [XNACK DEEP_LEARNING] ["navi14"] ["rx5500", "rx5500xt"];
    "gfx1013" 0x42 [10, 1, 3] 20 [APU XNACK RAY_TRACING] ["cyan-skillfish"] [];
    "gfx10-1-generic" 0x52 [10, 1, 0] 20 [XNACK GENERIC] [] [];
    "gfx1030" 0x36 [10, 3, 0] 40 [NAVI2] ["navi21"]
        ["rx6800", "rx6800xt", "rx6900xt", "rx6950xt", "w6800", "v620"];
    "gfx1031" 0x37 [10, 3, 1] 20 [NAVI2] ["navi22"] ["rx6700xt", "rx6750xt"];
    "gfx1032" 0x38 [10, 3, 2] 16 [NAVI2] ["navi23"] ["rx6600", "rx6600xt", "rx6650xt"];
    "gfx1033" 0x39 [10, 3, 3] 4 [APU NAVI2] ["vangogh"] [];
    "gfx1034" 0x3e [10, 3, 4] 8 [NAVI2] ["navi24"] ["rx6400", "rx6500xt"];
    "gfx1035" 0x3d [10, 3, 5] 6 [APU NAVI2] ["rembrandt"] ["680m"];
    "gfx1036" 0x45 [10, 3, 6] 1 [APU NAVI2] ["raphael"] [];
    "gfx10-3-generic" 0x53 [10, 3, 0] 40 [NAVI2 GENERIC] [] [];
    "gfx1100" 0x41 [11, 0, 0] 48 [MORE_VGPRS FEW_INITIAL_SGPRS_BUG] ["navi31"]
        ["rx7900gre", "rx7900xt", "rx7900xtx", "w7800", "w7900"];
    "gfx1101" 0x46 [11, 0, 1] 30 [MORE_VGPRS] ["navi32"] ["rx7700xt", "rx7800xt"];
    "gfx1102" 0x47 [11, 0, 2] 16 [FEW_INITIAL_SGPRS_BUG] ["navi33"] ["rx7600", "rx7600xt"];
    "gfx1103" 0x44 [11, 0, 3] 6 [APU] ["phoenix"] ["780m"];
    "gfx1150" 0x43 [11, 5, 0] 8 [APU SCALAR_FLOAT] ["strix-point"] ["890m"];
    "gfx1151" 0x4a [11, 5, 1] 20 [APU SCALAR_FLOAT MORE_VGPRS] ["strix-halo"] ["8060s"];
    "gfx1152" 0x55 [11, 5, 2] 4 [APU SCALAR_FLOAT] ["krackan-point"] ["860m"];
    "gfx1153" 0x58 [11, 5, 3] 4 [APU SCALAR_FLOAT] [] [];
    "gfx11-generic" 0x54 [11, 0, 3] 48 [GENERIC FEW_INITIAL_SGPRS_BUG] [] [];
    "gfx1200" 0x48 [12, 0, 0] 16 [MORE_VGPRS] ["navi44"] ["rx9060", "rx9060xt"];
    "gfx1201" 0x4e [12, 0, 1] 32 [MORE_VGPRS] ["navi48"]
        ["rx9070", "rx9070xt", "rx9070gre", "r9700"];
    "gfx12-generic" 0x59 [12, 0, 0] 32 [GENERIC] [] [];
}

vliw_processors! {
    "cedar" 0x08 32 2 [] ["palm"] ["hd5450"];
    "redwood" 0x0b 64 5 [] [] ["hd5670"];
    "sumo" 0x0c 64 5 [] ["sumo2"] [];
    "juniper" 0x0a 64 10 [] [] ["hd5750", "hd5770"];
    "cypress" 0x09 64 20 [VLIW_DOUBLES] ["hemlock"] ["hd5850", "hd5870", "hd5970"];
    "caicos" 0x0e 64 2 [] [] ["hd6450"];
    "turks" 0x10 64 6 [] [] ["hd6570", "hd6670"];
    "barts" 0x0d 64 14 [] [] ["hd6850", "hd6870"];
    "cayman" 0x0f 64 24 [VLIW4 VLIW_DOUBLES] ["aruba"] ["hd6950", "hd6970", "hd6990"];
}
