macro_rules! value_kinds {
    ($($name:ident $text:literal)*) => {
        /// What a kernel argument holds. The runtime fills in the hidden ones.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ValueKind { $($name),* }

        impl ValueKind {
            /// The value of `.value_kind`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$name => $text),* }
            }

            /// Takes version 2's spelling too, which is that of the variants.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($text | stringify!($name) => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

value_kinds! {
    ByValue "by_value"
    GlobalBuffer "global_buffer"
    DynamicSharedPointer "dynamic_shared_pointer"
    Sampler "sampler"
    Image "image"
    Pipe "pipe"
    Queue "queue"
    HiddenGlobalOffsetX "hidden_global_offset_x"
    HiddenGlobalOffsetY "hidden_global_offset_y"
    HiddenGlobalOffsetZ "hidden_global_offset_z"
    HiddenNone "hidden_none"
    HiddenPrintfBuffer "hidden_printf_buffer"
    HiddenHostcallBuffer "hidden_hostcall_buffer"
    HiddenDefaultQueue "hidden_default_queue"
    HiddenCompletionAction "hidden_completion_action"
    HiddenMultiGridSyncArg "hidden_multigrid_sync_arg"
    HiddenBlockCountX "hidden_block_count_x"
    HiddenBlockCountY "hidden_block_count_y"
    HiddenBlockCountZ "hidden_block_count_z"
    HiddenGroupSizeX "hidden_group_size_x"
    HiddenGroupSizeY "hidden_group_size_y"
    HiddenGroupSizeZ "hidden_group_size_z"
    HiddenRemainderX "hidden_remainder_x"
    HiddenRemainderY "hidden_remainder_y"
    HiddenRemainderZ "hidden_remainder_z"
    HiddenGridDims "hidden_grid_dims"
    HiddenHeapV1 "hidden_heap_v1"
    HiddenDynamicLdsSize "hidden_dynamic_lds_size"
    HiddenPrivateBase "hidden_private_base"
    HiddenSharedBase "hidden_shared_base"
    HiddenQueuePtr "hidden_queue_ptr"
}

impl ValueKind {
    pub fn is_hidden(self) -> bool {
        self as u8 >= Self::HiddenGlobalOffsetX as u8
    }

    /// Whether it came with code object version 5.
    pub fn needs_version_5(self) -> bool {
        self as u8 >= Self::HiddenBlockCountX as u8
    }
}
