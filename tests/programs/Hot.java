/** Spends about a second in javaOuter > javaInner. Run with -XX:-Inline. */
public class Hot {
    static volatile long sink;

    static long javaInner(long seed) {
        for (int i = 0; i < 10000; i++)
            seed = seed * 31 + (seed >> 7) + i;
        return seed;
    }

    static long javaOuter(long seed) {
        return javaInner(seed) + javaInner(seed + 1);
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 40000; i++)
            sink = javaOuter(i);
    }
}
