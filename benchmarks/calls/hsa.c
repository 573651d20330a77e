// The HSA C API, with a spinning wait. Usage: hsa echo.hsaco
#include "../../examples/hsa_setup.h"
#include "calls.h"

static hsa_queue_t *queue;
static hsa_kernel_dispatch_packet_t packet;

static void launch(void) {
    hsa_signal_store_relaxed(packet.completion_signal, 1);
    submit(queue, &packet);
    wait_for_zero(packet.completion_signal, HSA_WAIT_STATE_ACTIVE);
}

int main(int argc, char **argv) {
    double start_up = TIME(
        open_gpu();
        CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue)));
    double first = TIME(
        packet = one_wave(load(argv[1]), "empty.kd", NULL);
        CHECK(hsa_signal_create(0, 0, NULL, &packet.completion_signal));
        launch());
    void *memory = allocate_shared(LARGE);
    REPORT(start_up, launch(), first, CHECK(hsa_memory_copy(memory, source, bytes)));
}
