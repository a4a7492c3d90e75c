package bench;

/** It is written twice: on paidhook, and by hand with the same durability. */
interface Shop {
    int CALLERS = 32;

    record Purchase(String reference, Webhook webhook) {}

    void expect(Purchase purchase) throws Exception;

    void receive(Purchase purchase) throws Exception;

    /** Returns how many jobs were done. */
    long work() throws Exception;

    void leaveOpen(Purchase purchase) throws Exception;

    /** Returns how many orders were checked. */
    long sweep() throws Exception;
}
