package bench;

import java.util.ArrayList;
import java.util.List;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;
import tools.jackson.databind.DeserializationFeature;
import tools.jackson.databind.ObjectReader;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.module.blackbird.BlackbirdModule;

/** Applies a poll's events in one transaction, with JDBC batches. */
@Component
public class Projection {
  public record Event(String eventId, String eventType, Payload payload) {
    boolean creates() {
      return eventType.equals("stock.created");
    }

    long delta() {
      return eventType.equals("stock.decreased") ? -payload.count() : payload.count();
    }
  }

  public record Payload(String stockId, String productId, long count) {}

  private static final ObjectReader EVENTS =
      JsonMapper.builder()
          .addModule(new BlackbirdModule())
          .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
          .disable(DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES)
          .build()
          .readerFor(Event.class);

  private final JdbcTemplate jdbc;

  Projection(JdbcTemplate jdbc) {
    this.jdbc = jdbc;
  }

  @Transactional
  public void apply(List<byte[]> values) {
    List<Event> events = values.stream().map(EVENTS::<Event>readValue).toList();

    // The update counts tell new events from duplicates. reWriteBatchedInserts would hide them.
    int[] inserted =
        jdbc.batchUpdate(
            "insert into inbox values (?) on conflict do nothing",
            events,
            events.size(),
            (statement, event) -> statement.setString(1, event.eventId()))[0];

    List<Event> creations = new ArrayList<>();
    List<Event> changes = new ArrayList<>(events.size());
    for (int i = 0; i < inserted.length; i++) {
      if (inserted[i] == 1) {
        (events.get(i).creates() ? creations : changes).add(events.get(i));
      }
    }

    jdbc.batchUpdate(
        "insert into stock values (?, ?, 0)",
        creations,
        events.size(),
        (statement, event) -> {
          statement.setString(1, event.payload().stockId());
          statement.setString(2, event.payload().productId());
        });
    jdbc.batchUpdate(
        "update stock set quantity = quantity + ? where stock_id = ?",
        changes,
        events.size(),
        (statement, event) -> {
          statement.setLong(1, event.delta());
          statement.setString(2, event.payload().stockId());
        });
  }

  /** Undoes the warm-up. */
  @Transactional
  public void reset() {
    jdbc.execute("truncate inbox, stock");
    jdbc.execute("checkpoint");
  }
}
