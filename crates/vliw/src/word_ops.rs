//! The table of control-flow and fetch instructions.

use wavesmith_isa::{Features, Name, Target};

/// Which fields and operands an instruction has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Plain,
    /// Has a label.
    Branch,
    AluClause,
    FetchClause,
    Export,
    Buffer,
    /// A write or an atomic operation on a random access target, which global memory is.
    Rat,
    Vertex,
    Texture,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Chips {
    All,
    Five,
    Four,
}

macro_rules! ops {
    ($($shape:ident $chips:ident: $($name:ident $opcode:literal)*;)*) => {
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op { $($($name,)*)* }

        static ROWS: &[(&str, u8, Shape, Chips)] =
            &[$($((stringify!($name), $opcode, Shape::$shape, Chips::$chips),)*)*];

        impl Op {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            fn from_identifier(name: &str) -> Option<Self> {
                match name {
                    $($(stringify!($name) => Some(Self::$name),)*)*
                    _ => None,
                }
            }
        }
    };
}

ops! {
    AluClause All: alu 0x80 alu_push_before 0x90 alu_pop_after 0xa0 alu_pop2_after 0xb0 alu_else_after 0xf0;
    AluClause Five: alu_continue 0xd0 alu_break 0xe0;
    FetchClause All: tex 0x01 tex_ack 0x1b;
    FetchClause Five: vtx 0x02 vtx_ack 0x1c;
    Branch All:
        loop_start 0x04 loop_end 0x05 loop_start_dx10 0x06 loop_start_no_al 0x07 loop_continue 0x08
        loop_break 0x09 jump 0x0a push 0x0b r#else 0x0d pop 0x0e call 0x12 jumptable 0x1d;
    Branch Four: push_wqm 0x22 pop_wqm 0x23 else_wqm 0x24 jump_any 0x25;
    Plain All:
        nop 0x00 call_fs 0x13 ret 0x14 emit_vertex 0x15 emit_cut_vertex 0x16 cut_vertex 0x17
        kill 0x18 wait_ack 0x1a global_wave_sync 0x1e halt 0x1f;
    Plain Four:
        cf_end 0x20 lds_dealloc 0x21 reactivate 0x26 reactivate_wqm 0x27 interrupt 0x28
        interrupt_and_sleep 0x29 set_priority 0x2a;
    Rat All: mem_rat 0x56 mem_rat_cacheless 0x57 mem_rat_combined_cacheless 0x5c;
    Export All: export 0x53 export_done 0x54;
    Buffer All:
        mem_stream0_buf0 0x40 mem_stream0_buf1 0x41 mem_stream0_buf2 0x42 mem_stream0_buf3 0x43
        mem_stream1_buf0 0x44 mem_stream1_buf1 0x45 mem_stream1_buf2 0x46 mem_stream1_buf3 0x47
        mem_stream2_buf0 0x48 mem_stream2_buf1 0x49 mem_stream2_buf2 0x4a mem_stream2_buf3 0x4b
        mem_stream3_buf0 0x4c mem_stream3_buf1 0x4d mem_stream3_buf2 0x4e mem_stream3_buf3 0x4f
        mem_scratch 0x50 mem_ring 0x52 mem_export 0x55 mem_ring1 0x58 mem_ring2 0x59 mem_ring3 0x5a
        mem_export_combined 0x5b;

    Vertex All: vfetch 0x00 semfetch 0x01 get_buffer_resinfo 0x0e;
    Texture All:
        ld 0x03 get_texture_resinfo 0x04 get_number_of_samples 0x05 get_lod 0x06
        get_gradients_h 0x07 get_gradients_v 0x08 set_texture_offsets 0x09 keep_gradients 0x0a
        set_gradients_h 0x0b set_gradients_v 0x0c
        sample 0x10 sample_l 0x11 sample_lb 0x12 sample_lz 0x13 sample_g 0x14 gather4 0x15
        sample_g_lb 0x16 gather4_o 0x17 sample_c 0x18 sample_c_l 0x19 sample_c_lb 0x1a
        sample_c_lz 0x1b sample_c_g 0x1c gather4_c 0x1d sample_c_g_lb 0x1e gather4_c_o 0x1f;
}

impl Op {
    /// By its name in lower case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::from_identifier(name).or((name == "else").then_some(Self::r#else))
    }

    pub(crate) fn from_opcode(target: Target, is_fetch: bool, opcode: u8) -> Option<Self> {
        let fits = |op: &Self| op.opcode() == opcode && op.is_fetch() == is_fetch;
        let found = Self::ALL.iter().copied().find(fits);
        found.filter(|op| op.exists_on(target))
    }

    /// For suggestions, in the order of [`ALL`](Self::ALL).
    pub fn names() -> impl Iterator<Item = &'static str> {
        ROWS.iter().map(|row| row.0.trim_start_matches("r#"))
    }

    pub fn name(self) -> Name {
        Name::new(ROWS[self as usize].0.trim_start_matches("r#"))
    }

    pub(crate) fn opcode(self) -> u8 {
        ROWS[self as usize].1
    }

    pub fn shape(self) -> Shape {
        ROWS[self as usize].2
    }

    pub fn exists_on(self, target: Target) -> bool {
        let other = match target.has(Features::VLIW4) {
            true => Chips::Five,
            false => Chips::Four,
        };
        ROWS[self as usize].3 != other
    }

    /// Whether it lies in a fetch clause.
    pub fn is_fetch(self) -> bool {
        matches!(self.shape(), Shape::Vertex | Shape::Texture)
    }

    /// Whether it goes on with the next instruction, so that it needs no label.
    pub fn has_optional_label(self) -> bool {
        matches!(self, Self::push | Self::pop)
    }
}
