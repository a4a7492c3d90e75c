package paidhook.internal

import java.util.concurrent.CompletableFuture
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.Executors
import java.util.concurrent.Semaphore

/**
 * Makes the native calls that wait. A virtual thread would hold its carrier through one, so a few would stall all the
 * others, and a commit would serve only one caller for each core. It has a platform thread make the call instead.
 */
internal class Waiting {
    // Each kind of call has its own turns, so that a slow provider's `refresh` holds up no `receive`.
    private val turns = ConcurrentHashMap<String, Semaphore>()

    /** An interrupt stays set and does not end the wait, because the call would go on regardless. */
    fun <T> run(kind: String, call: () -> T): T {
        if (!Thread.currentThread().isVirtual) return call()
        val turn = turns.computeIfAbsent(kind) { Semaphore(CALLS_AT_ONCE, true) }
        turn.acquireUninterruptibly()
        try {
            return CompletableFuture.supplyAsync({ runCatching(call) }, threads).join().getOrThrow()
        } finally {
            turn.release()
        }
    }

    private companion object {
        /** One commit takes no more than this. */
        const val CALLS_AT_ONCE = 256

        val threads = Executors.newCachedThreadPool(
            Thread.ofPlatform().name("paidhook-call").daemon().inheritInheritableThreadLocals(false).factory(),
        )
    }
}
