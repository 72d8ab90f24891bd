import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.apache.spark.HashPartitioner;
import org.apache.spark.Partitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.util.StatCounter;
import scala.Tuple2;

/**
 * {@code SparkPageRank EDGES START OUT N} is the example's PageRank, rewritten for Spark. It writes
 * the ranks after N iterations to OUT/ranks/N, and prints each iteration's seconds.
 *
 * <p>Links and ranks have one partitioner, so an iteration shuffles only its combined shares. It
 * needs one action, because the rank of the sinks is whatever no vertex has received.
 */
public final class SparkPageRank {
  private static final double DAMPING = 0.85;
  private static final String[] NO_TARGETS = {};

  private SparkPageRank() {}

  public static void main(String[] arguments) {
    SparkConf conf = new SparkConf().setAppName("pagerank");
    conf.registerKryoClasses(new Class<?>[] {ArrayList.class, String[].class});
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      long began = System.nanoTime();
      Partitioner byVertex = new HashPartitioner(spark.defaultParallelism());
      JavaPairRDD<String, Tuple2<Double, String[]>> vertices =
          table(spark, arguments[1])
              .leftOuterJoin(links(table(spark, arguments[0]), byVertex), byVertex)
              .mapValues(both -> new Tuple2<>(Double.valueOf(both._1()), both._2().or(NO_TARGETS)))
              .cache();
      JavaPairRDD<String, String[]> links = vertices.mapValues(Tuple2::_2);
      StatCounter totals = vertices.values().mapToDouble(Tuple2::_1).stats();
      JavaPairRDD<String, Double> ranks = vertices.mapValues(start -> start._1() / totals.sum());
      JavaPairRDD<String, Double> previous = null;
      for (int iteration = 1; iteration <= Integer.parseInt(arguments[3]); iteration++) {
        JavaPairRDD<String, Double> sums =
            links
                .join(ranks, byVertex)
                .values()
                .flatMapToPair(SparkPageRank::shares)
                .reduceByKey(byVertex, Double::sum);
        // The join also caches each partition on the executor that has its links.
        JavaPairRDD<String, Double> received =
            links.leftOuterJoin(sums, byVertex).mapValues(both -> both._2().or(0.0)).cache();
        double sunk = 1 - received.mapToDouble(Tuple2::_2).sum();
        double base = (1 - DAMPING + DAMPING * sunk) / totals.count();
        ranks = received.mapValues(sum -> base + DAMPING * sum);
        if (previous != null) {
          previous.unpersist(false);
        }
        previous = received;
        long ended = System.nanoTime();
        System.out.println(iteration + " " + (ended - began) / 1e9);
        began = ended;
      }
      ranks
          .map(rank -> rank._1() + "\t" + rank._2())
          .saveAsTextFile(arguments[2] + "/ranks/" + arguments[3]);
    }
  }

  /** Each line's two fields. No block is split, since its second half would wait for its node. */
  private static JavaPairRDD<String, String> table(JavaSparkContext spark, String path) {
    return spark
        .textFile(path, 1)
        .mapToPair(
            line -> {
              int tab = line.indexOf('\t');
              return new Tuple2<>(line.substring(0, tab), line.substring(tab + 1));
            });
  }

  /** Each source's targets. They are gathered before the shuffle, so a source's name moves once. */
  private static JavaPairRDD<String, String[]> links(
      JavaPairRDD<String, String> edges, Partitioner byVertex) {
    return edges
        .<List<String>>combineByKey(
            target -> new ArrayList<>(List.of(target)),
            (targets, target) -> {
              targets.add(target);
              return targets;
            },
            (targets, more) -> {
              targets.addAll(more);
              return targets;
            },
            byVertex)
        .mapPartitionsToPair(SparkPageRank::interned, true);
  }

  /** One object for each name makes the cache small, and spares hashing and comparing its bytes. */
  private static Iterator<Tuple2<String, String[]>> interned(
      Iterator<Tuple2<String, List<String>>> partition) {
    Map<String, String> names = new HashMap<>();
    List<Tuple2<String, String[]>> links = new ArrayList<>();
    while (partition.hasNext()) {
      Tuple2<String, List<String>> link = partition.next();
      String[] targets = link._2().toArray(new String[0]);
      Arrays.setAll(targets, n -> names.computeIfAbsent(targets[n], name -> name));
      links.add(new Tuple2<>(link._1(), targets));
    }
    return links.iterator();
  }

  private static Iterator<Tuple2<String, Double>> shares(Tuple2<String[], Double> vertex) {
    String[] targets = vertex._1();
    Double share = vertex._2() / targets.length;
    List<Tuple2<String, Double>> shares = new ArrayList<>(targets.length);
    for (String target : targets) {
      shares.add(new Tuple2<>(target, share));
    }
    return shares.iterator();
  }
}
