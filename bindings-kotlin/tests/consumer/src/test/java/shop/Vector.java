package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.math.BigDecimal;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.function.Executable;
import paidhook.ConfigError;
import paidhook.Options;
import paidhook.PaidhookError;
import paidhook.ProviderError;
import paidhook.UsageError;
import paidhook.VerificationError;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.ObjectMapper;

/** One case of vectors.json, or a part of one. */
record Vector(JsonNode json) {
    static final ObjectMapper JSON = new ObjectMapper();

    Vector at(String key) {
        return new Vector(json.path(key));
    }

    String text(String key) {
        return json.path(key).stringValue(null);
    }

    List<Vector> list(String key) {
        return json.path(key).valueStream().map(Vector::new).toList();
    }

    List<String> texts(String key) {
        return json.path(key).valueStream().map(JsonNode::stringValue).toList();
    }

    Map<String, Object> map() {
        return JSON.convertValue(json, new TypeReference<>() {});
    }

    Options options() {
        return Options.of(at("options").map());
    }

    BigDecimal amount() {
        return new BigDecimal(text("amount"));
    }

    byte[] body() {
        return Base64.getDecoder().decode(text("body_base64"));
    }

    Instant now() {
        return Instant.ofEpochSecond(json.get("now").longValue());
    }

    Map<String, List<String>> headers() {
        Map<String, List<String>> headers = new LinkedHashMap<>();
        for (JsonNode pair : json.get("headers")) {
            headers.computeIfAbsent(pair.get(0).stringValue(), name -> new ArrayList<>()).add(pair.get(1).stringValue());
        }
        return headers;
    }

    /** Compares by way of JSON text, so that the width of a number does not count. */
    void assertHas(String key, Object actual) {
        assertEquals(json.get(key), JSON.readTree(JSON.writeValueAsString(actual)), key);
    }

    void assertDescribes(String text) {
        texts("contains").forEach(part -> assertTrue(text.contains(part), () -> part + " is not in: " + text));
        texts("omits").forEach(part -> assertFalse(text.contains(part), () -> part + " is in: " + text));
    }

    /** Makes the call, which must fail as stated if this has an `error`. */
    void run(Executable call) throws Throwable {
        if (!json.has("error")) {
            call.execute();
            return;
        }
        PaidhookError error = assertThrows(PaidhookError.class, call);
        String code = at("error").text("code");
        assertEquals(code, error.getCode().toString(), error.getMessage());
        assertInstanceOf(classOf(code), error);
        at("error").assertDescribes(error.getMessage());
    }

    private static Class<?> classOf(String code) {
        return switch (code) {
            case "invalid_config" -> ConfigError.class;
            case "invalid_argument", "not_found", "conflict" -> UsageError.class;
            case "lookup_failed", "lookup_denied", "lookup_throttled" -> ProviderError.class;
            default -> VerificationError.class;
        };
    }

    /** A map from keys and values in turn, in which a value may be null. */
    static Map<String, Object> object(Object... pairs) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int index = 0; index < pairs.length; index += 2) {
            object.put((String) pairs[index], pairs[index + 1]);
        }
        return object;
    }
}
