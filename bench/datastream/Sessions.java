import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.atomic.LongAdder;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * sessions.rs on Flink's DataStream API. Prints the clicks in all sessions, and then CPU and wall seconds from
 * the job's submission on. Arguments: clicks, users, and key=value settings.
 */
public class Sessions {
    static final long GAP_MILLIS = 60_000;
    static final long CLICKS_PER_MILLI = 5;
    static final LongAdder COUNTED = new LongAdder();

    public static class Click {
        public long user;
        public long time;
        public String page;
    }

    public static class Session {
        public long clicks;
        public long end;
        public String lastPage;
    }

    public static class Sessionize extends KeyedProcessFunction<Long, Click, Session> {
        private transient ValueState<Session> state;

        @Override
        public void open(OpenContext context) {
            state = getRuntimeContext().getState(new ValueStateDescriptor<>("session", Session.class));
        }

        @Override
        public void processElement(Click click, Context context, Collector<Session> out) throws Exception {
            Session session = state.value();
            if (session == null) {
                session = new Session();
            } else {
                context.timerService().deleteEventTimeTimer(session.end);
            }
            session.clicks++;
            session.end = Math.max(session.end, click.time + GAP_MILLIS);
            session.lastPage = click.page;
            context.timerService().registerEventTimeTimer(session.end);
            state.update(session);
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Session> out) throws Exception {
            out.collect(state.value());
            state.clear();
        }
    }

    public static void main(String[] args) throws Exception {
        long clicks = Long.parseLong(args[0]);
        long users = Long.parseLong(args[1]);
        var settings = new Configuration();
        settings.setString("pipeline.generic-types", "false");
        for (int i = 2; i < args.length; i++) {
            String[] pair = args[i].split("=", 2);
            settings.setString(pair[0], pair[1]);
        }
        var env = StreamExecutionEnvironment.getExecutionEnvironment(settings);
        env.fromSequence(0, clicks - 1)
            .map(number -> {
                var click = new Click();
                long mixed = number * 0x9E3779B97F4A7C15L;
                mixed = (mixed ^ mixed >>> 32) * 0x9E3779B97F4A7C15L >>> 32;
                click.user = mixed % users;
                click.time = number % (clicks / 2) / CLICKS_PER_MILLI;
                click.page = "/page/" + number % 1000;
                return click;
            })
            .returns(Click.class)
            .assignTimestampsAndWatermarks(
                WatermarkStrategy.<Click>forMonotonousTimestamps().withTimestampAssigner((click, old) -> click.time))
            .keyBy(click -> click.user, Types.LONG)
            .process(new Sessionize())
            .filter(session -> {
                COUNTED.add(session.clicks);
                return true;
            })
            .sinkTo(new DiscardingSink<>());
        var job = env.executeAsync();
        var os = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long cpu = os.getProcessCpuTime();
        long wall = System.nanoTime();
        job.getJobExecutionResult().get();
        System.out.println(
            COUNTED.sum() + " " + (os.getProcessCpuTime() - cpu) / 1e9 + " " + (System.nanoTime() - wall) / 1e9);
        System.exit(0);
    }
}
