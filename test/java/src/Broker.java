package harness;

/** Formats a broker's storage and starts it in one JVM, which saves a second start. */
public class Broker {
    public static void main(String[] args) {
        String clusterId = args[0], config = args[1];
        int status = kafka.tools.StorageTool.execute(new String[] {"format", "--ignore-formatted", "-t", clusterId, "-c", config}, System.err);
        if (status != 0) System.exit(status);
        kafka.Kafka.main(new String[] {config});
    }
}
