//! Features that the agents say they lack. Clients link against them all the same.

use super::convert::*;

// The caller clears its own arguments away, so these need not know them.
entry_points! {
    // Sharing with graphics, with other devices and with other machines.
    fn hsa_amd_image_create | hsa_amd_image_create_v2
        | hsa_amd_interop_map_buffer | hsa_amd_interop_map_buffer_with_size | hsa_amd_interop_unmap_buffer
        | hsa_amd_portable_export_dmabuf | hsa_amd_portable_export_dmabuf_v2 | hsa_amd_portable_close_dmabuf
        | hsa_amd_vmem_export_fabric_handle | hsa_amd_vmem_import_fabric_handle
        | hsa_amd_ais_file_read | hsa_amd_ais_file_write | hsa_amd_ipc_signal_create | hsa_amd_ipc_signal_attach

        // Moving pages between the host and the GPU.
        | hsa_amd_svm_attributes_set | hsa_amd_svm_attributes_get | hsa_amd_svm_prefetch_async
        | hsa_amd_svm_discard_batch_async | hsa_amd_memory_migrate

        // The hardware's counters.
        | hsa_amd_spm_acquire | hsa_amd_spm_release | hsa_amd_spm_set_dest_buffer
        | hsa_ven_amd_pcs_iterate_configuration | hsa_ven_amd_pcs_create | hsa_ven_amd_pcs_create_from_id
        | hsa_ven_amd_pcs_destroy | hsa_ven_amd_pcs_start | hsa_ven_amd_pcs_stop | hsa_ven_amd_pcs_flush

        // In no release of AMD's runtime yet, so their arguments may still change.
        | hsa_amd_memory_async_batch_copy | hsa_amd_counted_queue_acquire | hsa_amd_counted_queue_release
        | hsa_amd_signal_get_event_id | hsa_amd_agent_preload
    () {
        Err(Status::ERROR)
    }
}
