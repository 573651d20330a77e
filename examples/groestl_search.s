// A persistent kernel that searches for Groestlcoin nonces. groestl_search.rs feeds it.

.include "groestl.s"
.include "wavesmith/persistent.inc"

// A job is a header, then the top 64 bits of the target, then how many nonces to try, from the
// header's own. The reply is how far on the first one is whose hash is below the target, or -1.
kernel search(queue: *u32, groups: u32) group(256) waves(3) {
    let memory = groestl_setup()
    lds best[1]

    fn handle(job, reply) {
        scalar header[20], count
        scalar limit: u64
        load header, job[0]
        load limit, job[20]
        load count, job[22]
        store best[0], -1
        barrier

        scalar first = 0
        while first < count {
            vector distance, nonce, hash[8]
            add distance, first, local_id.x
            add nonce, header[19], distance
            groestlcoin_hash memory, hash, [word for word in header[0:18]] + [nonce]
            // Computing it again is cheaper than a register that holds it all through the hash.
            add distance, first, local_id.x
            if hash[6:7] < limit && distance < count {
                atomic_min best[0], distance
            }
            add first, first, 256
        }
        barrier
        if local_id.x == 0 {
            vector distance
            load distance, best[0]
            store reply[0], distance
        }
    }
    serve_jobs queue, handle, groups
}
