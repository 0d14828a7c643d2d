import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.zip.CRC32;

/** Reads and writes the frames that frame.go describes. */
final class Pipe {
    private static final byte[] MARKER = {(byte) 0xFB, 'f', 'r', 'a', 'm', 'e', (byte) 0xFB};
    private static final int HEADER = MARKER.length + 8;

    private final DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(FileDescriptor.in), 1 << 16));
    private final OutputStream out = new FileOutputStream(FileDescriptor.out);

    List<?> read() throws IOException {
        byte[] frame = new byte[in.readInt()];
        in.readFully(frame);
        return (List<?>) decode(ByteBuffer.wrap(frame));
    }

    void write(Object... values) {
        Encoder encoder = new Encoder();
        encoder.buffer.position(HEADER);
        encoder.add(Arrays.asList(values));
        ByteBuffer frame = encoder.buffer;
        int end = frame.position();
        CRC32 sum = new CRC32();
        sum.update(frame.array(), HEADER, end - HEADER);
        frame.rewind().put(MARKER).putInt(end - HEADER).putInt((int) sum.getValue());
        try {
            synchronized (out) {
                out.write(frame.array(), 0, end);
            }
        } catch (IOException engineEnded) {
            Runtime.getRuntime().halt(0);
        }
    }

    private static Object decode(ByteBuffer from) {
        byte tag = from.get();
        switch (tag) {
            case 'N': return null;
            case 'Z': return from.get() != 0;
            case 'B': return from.get();
            case 'S': return from.getShort();
            case 'C': return from.getChar();
            case 'I': return from.getInt();
            case 'J': return from.getLong();
            case 'F': return from.getFloat();
            case 'D': return from.getDouble();
            case 'T':
                int size = from.getInt();
                from.position(from.position() + size);
                return new String(from.array(), from.position() - size, size, StandardCharsets.UTF_8);
            case 'Y':
                byte[] bytes = new byte[from.getInt()];
                from.get(bytes);
                return bytes;
            case 'L':
                List<Object> list = new ArrayList<>();
                for (int n = from.getInt(); n > 0; n--) {
                    list.add(decode(from));
                }
                return list;
            case 'M':
                Map<Object, Object> map = new HashMap<>();
                for (int n = from.getInt(); n > 0; n--) {
                    map.put(decode(from), decode(from));
                }
                return map;
            default: throw new IllegalArgumentException("unknown tag " + tag);
        }
    }

    /** Encodes half a surrogate pair as if it were a character, where getBytes would put a question mark. */
    static byte[] utf8(String text) {
        int plain = 0;
        while (plain < text.length() && !Character.isSurrogate(text.charAt(plain))) {
            plain++;
        }
        if (plain == text.length()) {
            return text.getBytes(StandardCharsets.UTF_8);
        }
        ByteBuffer bytes = ByteBuffer.allocate(3 * text.length());
        text.codePoints().forEach(c -> {
            int more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
            bytes.put((byte) (more == 0 ? c : 0xFF80 >> more | c >> 6 * more));
            while (more-- > 0) {
                bytes.put((byte) (0x80 | c >> 6 * more & 0x3F));
            }
        });
        return Arrays.copyOf(bytes.array(), bytes.position());
    }

    private static final class Encoder {
        ByteBuffer buffer = ByteBuffer.allocate(1024);

        void add(Object value) {
            if (value == null) {
                start('N', 0);
            } else if (value instanceof String) {
                add('T', utf8((String) value));
            } else if (value instanceof byte[]) {
                add('Y', (byte[]) value);
            } else if (value instanceof Boolean) {
                start('Z', 1).put((byte) ((Boolean) value ? 1 : 0));
            } else if (value instanceof Byte) {
                start('B', 1).put((Byte) value);
            } else if (value instanceof Short) {
                start('S', 2).putShort((Short) value);
            } else if (value instanceof Character) {
                start('C', 2).putChar((Character) value);
            } else if (value instanceof Integer) {
                start('I', 4).putInt((Integer) value);
            } else if (value instanceof Long) {
                start('J', 8).putLong((Long) value);
            } else if (value instanceof Float) {
                start('F', 4).putFloat((Float) value);
            } else if (value instanceof Double) {
                start('D', 8).putDouble((Double) value);
            } else if (value instanceof List) {
                start('L', 4).putInt(((List<?>) value).size());
                ((List<?>) value).forEach(this::add);
            } else if (value instanceof Map) {
                start('M', 4).putInt(((Map<?, ?>) value).size());
                ((Map<?, ?>) value).forEach((name, item) -> {
                    add(String.valueOf(name));
                    add(item);
                });
            } else {
                add(value.toString()); // a vendor's own string class, mostly
            }
        }

        private void add(char tag, byte[] bytes) {
            start(tag, 4 + bytes.length).putInt(bytes.length).put(bytes);
        }

        private ByteBuffer start(char tag, int size) {
            if (buffer.remaining() <= size) {
                buffer = ByteBuffer.allocate(2 * buffer.position() + size + 1024).put(buffer.flip());
            }
            return buffer.put((byte) tag);
        }
    }
}
