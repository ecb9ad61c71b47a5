// Lazy values in Java. JNA binds the interface below to libweld, so there is no C to write.

import com.sun.jna.Library;
import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;

public class Host {
    public interface Weld extends Library {
        Pointer weld_error_new();
        String weld_error_message(Pointer err);
        void weld_error_free(Pointer err);
        Pointer weld_object_data(String type, Pointer data, Pointer err);
        Pointer weld_object_fragment(String code, Pointer[] args, long count, Pointer err);
        Pointer weld_object_evaluate(Pointer object, Pointer context, Pointer err);
        void weld_object_free(Pointer object);
        Pointer weld_value_data(Pointer value);
        void weld_value_free(Pointer value);
    }

    static final Weld weld = Native.load("weld", Weld.class);
    static final Pointer err = weld.weld_error_new();

    static Pointer checked(Pointer result) {
        if (result == null) throw new IllegalStateException(weld.weld_error_message(err));
        return result;
    }

    /** Takes over the handle of its argument. */
    static Pointer then(Pointer argument, String code) {
        try {
            return checked(weld.weld_object_fragment(code, new Pointer[] {argument}, 1, err));
        } finally {
            weld.weld_object_free(argument);
        }
    }

    public static void main(String[] args) {
        int count = 1_000_000;
        // The garbage collector moves arrays, so the elements live outside its heap.
        try (Memory elements = new Memory(8L * count); Memory vector = new Memory(16)) {
            for (int i = 0; i < count; i++) elements.setLong(8L * i, i);
            vector.setPointer(0, elements);
            vector.setLong(8, count);

            Pointer numbers = checked(weld.weld_object_data("vec[i64]", vector, err));
            Pointer odd = then(numbers, "|v| filter(v, |e| e % 2L == 1L)");
            Pointer total = then(odd, "|v| sum(v)");
            Pointer value = checked(weld.weld_object_evaluate(total, null, err));
            System.out.println("the odd numbers add up to " + weld.weld_value_data(value).getLong(0));
            weld.weld_value_free(value);
            weld.weld_object_free(total);
        }
        weld.weld_error_free(err);
    }
}
