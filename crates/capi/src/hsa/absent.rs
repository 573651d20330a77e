//! Features that the agents say they lack. Clients link against them all the same.

use super::convert::*;

// The caller clears its own arguments away, so these need not know them.
entry_points! {
    fn hsa_ext_image_get_capability | hsa_ext_image_get_capability_with_layout | hsa_ext_image_data_get_info
        | hsa_ext_image_data_get_info_with_layout | hsa_ext_image_create | hsa_ext_image_create_with_layout
        | hsa_ext_image_destroy | hsa_ext_image_copy | hsa_ext_image_import | hsa_ext_image_export
        | hsa_ext_image_clear | hsa_ext_sampler_create | hsa_ext_sampler_destroy | hsa_amd_image_create
        | hsa_amd_image_get_info_max_dim

        | hsa_amd_interop_map_buffer | hsa_amd_interop_unmap_buffer | hsa_amd_ipc_memory_create
        | hsa_amd_ipc_memory_attach | hsa_amd_ipc_memory_detach | hsa_amd_ipc_signal_create
        | hsa_amd_ipc_signal_attach | hsa_amd_portable_export_dmabuf | hsa_amd_portable_close_dmabuf

        | hsa_amd_svm_attributes_set | hsa_amd_svm_attributes_get | hsa_amd_svm_prefetch_async
        | hsa_amd_memory_migrate

        | hsa_amd_vmem_address_reserve | hsa_amd_vmem_address_reserve_align | hsa_amd_vmem_address_free
        | hsa_amd_vmem_handle_create | hsa_amd_vmem_handle_release | hsa_amd_vmem_map | hsa_amd_vmem_unmap
        | hsa_amd_vmem_set_access | hsa_amd_vmem_get_access | hsa_amd_vmem_export_shareable_handle
        | hsa_amd_vmem_import_shareable_handle
    () {
        Err(Status::ERROR)
    }
}
