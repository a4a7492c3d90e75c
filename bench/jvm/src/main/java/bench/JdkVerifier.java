package bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SignatureException;
import java.util.HexFormat;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Stripe's check as a careful merchant would write it, with one Mac that is keyed once. */
final class JdkVerifier {
    private final Mac mac;

    JdkVerifier(String secret) {
        try {
            mac = Mac.getInstance("HmacSHA256");
            mac.init(new SecretKeySpec(secret.getBytes(UTF_8), "HmacSHA256"));
        } catch (GeneralSecurityException error) {
            throw new IllegalStateException(error);
        }
    }

    String sign(byte[] body) {
        String now = Long.toString(System.currentTimeMillis() / 1000);
        return "t=" + now + ",v1=" + HexFormat.of().formatHex(tag(now, body));
    }

    void check(Webhook webhook) throws SignatureException {
        String[] entries = webhook.signature().split(",");
        String time = "0";
        for (String entry : entries) {
            if (entry.startsWith("t=")) {
                time = entry.substring(2);
            }
        }
        byte[] tag = tag(time, webhook.body());
        boolean matches = false;
        for (String entry : entries) {
            matches |= entry.startsWith("v1=")
                && MessageDigest.isEqual(tag, HexFormat.of().parseHex(entry, 3, entry.length()));
        }
        if (!matches || Math.abs(System.currentTimeMillis() / 1000 - Long.parseLong(time)) > 300) {
            throw new SignatureException("refused");
        }
    }

    byte[] tag(byte[] body) {
        return mac.doFinal(body);
    }

    private byte[] tag(String time, byte[] body) {
        mac.update(time.getBytes(UTF_8));
        mac.update((byte) '.');
        return tag(body);
    }
}
