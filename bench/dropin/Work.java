import java.util.*;

/** Work for OpenJDK that runs in the interpreter, in both compilers' code and in the runtime. */
class Work {
    static int paths(int width, int height) {
        return width == 0 || height == 0 ? 1 : paths(width - 1, height) + paths(width, height - 1);
    }

    static int words(int count) {
        Map<String, Integer> seen = new TreeMap<>();
        for (int i = 0; i < count; i++)
            seen.merge("n" + i % 512, 1, Integer::sum);
        return seen.entrySet().stream().mapToInt(entry -> entry.getKey().length() * entry.getValue()).sum();
    }

    public static void main(String[] arguments) {
        long sum = 0;
        for (long end = System.nanoTime() + 2_500_000_000L; System.nanoTime() < end;)
            sum += paths(9, 9) + words(2000);
        System.out.println(sum);
    }
}
