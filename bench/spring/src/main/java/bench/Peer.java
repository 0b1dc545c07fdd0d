package bench;

import java.util.List;
import java.util.concurrent.Semaphore;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;

/** Peer B. It warms the JVM on the start of the topic, and only then joins the timed group. */
@SpringBootApplication
public class Peer {
  private static final Semaphore warmed = new Semaphore(0);

  private final Projection projection;

  Peer(Projection projection) {
    this.projection = projection;
  }

  @KafkaListener(id = "warm-up", groupId = "${KAFKA_GROUP_PREFIX}warm-up", topics = "${KAFKA_TOPICS}")
  void warmUp(List<byte[]> values) {
    projection.apply(values);
    warmed.release(values.size());
  }

  @KafkaListener(id = "timed", groupId = "${KAFKA_GROUP_PREFIX}peer", topics = "${KAFKA_TOPICS}", autoStartup = "false")
  void timed(List<byte[]> values) {
    projection.apply(values);
  }

  public static void main(String[] args) throws InterruptedException {
    var context = SpringApplication.run(Peer.class, args);
    var listeners = context.getBean(KafkaListenerEndpointRegistry.class);
    warmed.acquire(Integer.parseInt(System.getenv("WARM_UP_RECORDS")));
    listeners.getListenerContainer("warm-up").stop();
    context.getBean(Projection.class).reset();

    var timed = listeners.getListenerContainer("timed");
    timed.getContainerProperties().setSyncCommits(false); // the inbox makes a lost commit harmless
    timed.start();
  }
}
